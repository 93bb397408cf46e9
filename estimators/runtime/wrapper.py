"""The rank wrapper: `python -m estimators.wrapper RUN_FOLDER [RANK]`.

It gives one rank its variables and its log, passes on a request to stop, and records how the rank
ended. These records, and never a launcher's exit status, decide a run's status.
"""

import json
import os
import re
import signal
import sys
import time
from contextlib import suppress
from typing import Any, Callable, Dict, List, Optional, Tuple

from .harvest import Harvester
from .masking import rank_log
from .memory import oom_kills
from .records import STACK_REQUEST, TERMINAL_SOCKET, RunFolder, write_atomically
from .secrets import read_secrets, whole_proxies
from .system import PR_SET_PDEATHSIG, SHELL, prctl, utf8

POLL_SECONDS = 0.1
LAUNCHER_RANKS = ("OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK")
REFERENCE = re.compile(r"\$(?:(\w+)|\{(\w+)\})", re.ASCII)


def expand(argument: str, variables: Dict[str, str]) -> str:
    """Replace $NAME and ${NAME} for these variables only. All other text stays as it is."""
    return REFERENCE.sub(lambda match: variables.get(match.group(1) or match.group(2), match.group(0)), argument)


def describe_rank(launch: Dict[str, Any], rank: int) -> Tuple[Dict[str, Any], Dict[str, str]]:
    """The rank's role and variables. The launcher's variables are templates; the user's are not."""
    index = rank
    for role in launch["roles"]:
        if index < role["replicas"]:
            break
        index -= role["replicas"]
    node = launch["placement"][rank]
    position = {
        "ESTIMATORS_RANK": str(rank),
        "ESTIMATORS_LOCAL_RANK": str(launch["placement"][:rank].count(node)),
        "ESTIMATORS_NODE_RANK": str(node),
        "ESTIMATORS_NODE_COUNT": str(launch["node_count"]),
        "ESTIMATORS_WORLD_SIZE": str(launch["world_size"]),
        "ESTIMATORS_ATTEMPT": str(launch["attempt"]),
        "ESTIMATORS_ROLE": role["name"],
        "ESTIMATORS_ROLE_INDEX": str(index),
    }
    variables = {name: value for name, value in os.environ.items() if name.startswith("OMPI_COMM_WORLD_")}
    known = dict(launch["roster"], **position)
    for templates in (launch["templates"], role["templates"]):
        variables.update((name, expand(value, known)) for name, value in templates.items())
    variables.update(launch["variables"])
    variables.update(position)
    return role, variables


def rank_command(role: Dict[str, Any], variables: Dict[str, str], folder: RunFolder) -> List[str]:
    if role["shell_text"] is not None:
        return [SHELL, "-c", role["shell_text"]]
    boot = os.path.join(folder.runtime, "estimators", "boot.py")
    return [sys.executable, boot, role["script"], *(expand(argument, variables) for argument in role["arguments"])]


def unlisted_variables(launch: Dict[str, Any]) -> Dict[str, str]:
    """Those that no argument may name. A secret there would show in every list of processes."""
    variables = {name: url for name, url in whole_proxies().items() if name not in launch["variables"]}
    variables["ESTIMATORS_SHIMS"] = ",".join(launch["shims"])
    if launch["secrets"]:
        values = read_secrets()
        variables.update((variable, values[name]) for variable, name in launch["secrets"].items())
    return variables


def become_rank(command: List[str], variables: Dict[str, str], folder: RunFolder, rank: int, log: int) -> None:
    """In the forked child. Other descriptors stay open, since MPICH passes one to its ranks."""
    try:
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(log, 1)
        os.dup2(log, 2)
        terminal = os.path.join(os.environ.get("ESTIMATORS_PRIVATE", os.devnull), TERMINAL_SOCKET)
        is_attached = rank == 0 and os.path.exists(terminal)
        if not is_attached:  # That one starts a session, which a group's leader may not.
            os.setpgid(0, 0)
        # A lone wrapper is the launcher too, and the sweep that follows its death ends the rank.
        if variables["ESTIMATORS_WORLD_SIZE"] != "1":
            die_with_parent()
        for number in (signal.SIGPIPE, signal.SIGXFSZ, signal.SIGTERM, signal.SIGINT, signal.SIGALRM):
            signal.signal(number, signal.SIG_DFL)
        os.chdir(folder.work)
        environment = dict(os.environ, PWD=folder.work, ESTIMATORS_WORK=folder.work, ESTIMATORS_RUN_FOLDER=folder.path)
        environment.update(variables, _ESTIMATORS_WORLD=folder.world_record(rank), _ESTIMATORS_STOP=folder.stop_request)
        environment["_ESTIMATORS_STACK_DUMP"] = folder.stack_dump(rank)
        if is_attached:
            from .terminal import take_terminal

            command = take_terminal(terminal, command, environment)
        environment["PYTHONPATH"] = os.pathsep.join(filter(None, [folder.runtime, environment.get("PYTHONPATH")]))
        if os.path.isdir(os.path.join(folder.runtime, "commands")):  # Those of the project's own package.
            environment["PATH"] = os.path.join(folder.runtime, "commands") + os.pathsep + environment["PATH"]
        if command[0] != sys.executable and any(name in os.environ for name in LAUNCHER_RANKS):
            environment.update(PATH=folder.shims + os.pathsep + environment["PATH"], _ESTIMATORS_PYTHON=sys.executable)
        encoded = {utf8(name): utf8(value) for name, value in environment.items()}
        os.execvpe(command[0], [utf8(word) for word in command], encoded)
    except Exception as error:
        os.write(2, utf8(f"cannot start {command[0]}: {error}\n"))
    finally:
        os._exit(127)


def die_with_parent() -> None:
    prctl(PR_SET_PDEATHSIG, int(signal.SIGKILL))


class StackWatcher:
    """`estimators stack` asks by touching a file."""

    def __init__(self, folder: RunFolder, rank: int) -> None:
        self._folder, self._rank, self._answered = folder, rank, 0

    def tick(self, child: int) -> None:
        with suppress(OSError):
            asked = os.stat(self._folder.file(STACK_REQUEST)).st_mtime_ns
            if asked != self._answered:
                from .stacks import write_stacks

                self._answered = asked
                write_stacks(self._folder, self._rank, child)

    def finish(self, code: int, is_far: bool) -> None:
        """A remote rank's exit record reaches the client only when the whole job has ended."""
        with suppress(OSError):
            if is_far:
                write_atomically(self._folder.stack_record(self._rank), json.dumps({"code": code}))
            os.unlink(self._folder.stack_dump(self._rank))


def wait_for_rank(child: int, folder: RunFolder, whole_group: bool, on_tick: Callable[[], None]) -> Tuple[int, bool]:
    """Return the child's exit code, negative for a signal, and whether it was told to stop."""
    told: List[bool] = []

    def stop(*_: Any) -> None:
        if not told:
            told.append(True)
            # A script gets the signal alone, so that its data loaders outlive its checkpoint.
            os.kill(-child if whole_group and group_lives(child) else child, signal.SIGTERM)

    def tick(*_: Any) -> None:
        if os.path.exists(folder.stop_request):
            stop()
        on_tick()
        signal.setitimer(signal.ITIMER_REAL, POLL_SECONDS)

    handlers = {signal.SIGTERM: stop, signal.SIGINT: stop, signal.SIGALRM: tick}
    for number, handler in handlers.items():
        signal.signal(number, handler)
    signal.setitimer(signal.ITIMER_REAL, POLL_SECONDS)
    _, status = os.waitpid(child, 0)
    for number in handlers:
        signal.signal(number, signal.SIG_IGN)
    # A shell dies at SIGTERM, while the script that it started may be writing a checkpoint.
    while told and whole_group and group_lives(child):
        time.sleep(POLL_SECONDS)
    return -os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status), bool(told)


def group_lives(group: int) -> bool:
    try:
        os.killpg(group, 0)
    except OSError:
        return False
    return True


def read_world_size(folder: RunFolder, rank: int) -> Optional[int]:
    try:
        with open(folder.world_record(rank)) as file:
            return int(file.read())
    except (OSError, ValueError):
        return None


def join_gang(folder: RunFolder, launch: Dict[str, Any], rank: int) -> str:
    """Take the roster, the working folder and the word to stop from the node's agent.

    Return the file by which it says that all ranks have ended, since their records may be on other disks.
    """
    from .gang.folder import GangFolder, read_json

    shared = GangFolder(folder.path, folder.attempt)
    launch["roster"] = read_json(shared.roster)
    folder.work = launch["gang"]["work"] or folder.node_work(launch["placement"][rank])
    folder.stop_request = shared.halt
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGTERM])  # The agent blocked it for MPI's launcher.
    if launch["gang"]["mpi"] is None:
        die_with_parent()
    return shared.over


def run_rank(path: str, rank: int) -> int:
    with open(RunFolder(path).launch, encoding="utf-8") as file:
        launch = json.load(file)
    folder = RunFolder(path, launch["attempt"])
    all_ended = join_gang(folder, launch, rank) if "gang" in launch else None
    role, variables = describe_rank(launch, rank)
    command = rank_command(role, variables, folder)
    variables.update(unlisted_variables(launch))
    harvester, stacks = Harvester(folder, rank, launch), StackWatcher(folder, rank)

    def tick() -> None:
        harvester.tick()
        stacks.tick(child)

    with rank_log(folder.log(rank)) as log:
        for _ in range(1 + role["retries"]):
            earlier_kills = oom_kills()
            child = os.fork()
            if child == 0:
                become_rank(command, variables, folder, rank, log)
            code, stopped = wait_for_rank(child, folder, role["shell_text"] is not None, tick)
            if stopped or not code:
                break
    harvester.finish()
    stacks.finish(code, is_far="gang" in launch)
    record = {"code": code, "stopped": stopped, "time": time.time(), "world_size": read_world_size(folder, rank)}
    if code and oom_kills() > earlier_kills:
        record["saw_oom_kill"] = True
    write_atomically(folder.exit_record(rank), json.dumps(record))
    # mpirun kills every rank when one wrapper fails, which would cut another's checkpoint short.
    while os.path.exists(folder.stop_request) and len(folder.ranks_with(".exit")) < launch["world_size"]:
        if all_ended and os.path.exists(all_ended):
            break
        time.sleep(POLL_SECONDS)
    return code if code >= 0 else 128 - code


def main(path: str, rank: Optional[str] = None) -> int:
    rank = rank or next((os.environ[name] for name in LAUNCHER_RANKS if name in os.environ), None)
    if rank is None:
        sys.exit("this mpirun set none of {}: use Open MPI, MPICH or Intel MPI".format(", ".join(LAUNCHER_RANKS)))
    return run_rank(path, int(rank))


if __name__ == "__main__":
    os._exit(main(*sys.argv[1:]))  # There is nothing to flush, and the run's end waits for this process.
