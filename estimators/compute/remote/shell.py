"""A way to run bash where a run's files are."""

from __future__ import annotations

import os
import subprocess
import tempfile
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from shutil import copyfileobj
from typing import IO, ClassVar, NamedTuple, TypeVar

from estimators.errors import TargetError

T = TypeVar("T")
R = TypeVar("R")
# A shell's start-up files may print anything before this.
OPENING = b"<<estimators>>"
MOST_AT_ONCE = 16
# A call that moves no byte for this long is given up: a disk that hangs would otherwise hold its run for ever.
SILENCE_SECONDS, SLOW_SILENCE_SECONDS = 45, 900
# After that, the next calls for a while get less, since a cancel takes several.
WARY_FOR_SECONDS, WARY_SILENCE_SECONDS = 120, 12
# What a cluster's own commands need. The rest may hold secrets, and sbatch would record it.
KEPT_VARIABLES = ("HOME", "USER", "LOGNAME", "PATH", "LANG", "SHELL", "LD_LIBRARY_PATH", "KRB5CCNAME", "SLURM_CONF")
KEPT_PREFIXES = ("MODULE", "LMOD", "BASH_FUNC_", "SBATCH_")


class UnreachableError(TargetError):
    """Nothing is known of the far side: the job may well be running."""


class LoginError(UnreachableError):
    """The far side is there, and wants the user to log in."""


class NoRoomError(TargetError):
    """The scheduler takes no more of the user's jobs until some have ended."""


class Call(NamedTuple):
    """Bash is given the script and then the upload, and may be silent for `seconds`."""

    script: bytes
    upload: IO[bytes] | None
    output: IO[bytes]
    login: bool
    seconds: float


class Shell(ABC):
    name: str
    # A detached process that submits runs has nobody to ask for a password.
    may_prompt = True
    _wary_until: ClassVar[dict[str, float]] = {}

    def run(self, script: str, upload: IO[bytes] | None = None, login: bool = False, slow: bool = False) -> str:
        with tempfile.TemporaryFile() as output:
            self.read(script, output, upload, login, slow)
            return os.fsdecode(output.read())

    def read(
        self, script: str, output: IO[bytes], upload: IO[bytes] | None = None, login: bool = False, slow: bool = False
    ) -> None:
        """The script reads `upload`, and `output` is left at the start of what it printed. It stops at a failure.

        It travels on standard input, so no login shell parses it and no list of processes shows it.
        A `slow` one may work for minutes without a word.
        """
        size = upload.seek(0, os.SEEK_END) if upload else 0
        feed = f"head -c {size} | main" if upload else "main </dev/null"
        # A profile may have set other options, and `exit` would run ~/.bash_logout, which may print.
        main = f"main() (\nset +Cfu -e -o pipefail\n{script}\n)"
        # In a subshell, so that a request to stop which was given up on is still made when its disk is back.
        text = f"""{main}\n(printf '{OPENING.decode()}'); {feed}; exec sh -c "exit $?"\n"""
        if upload:
            upload.seek(0)
        is_wary = time.monotonic() < self._wary_until.get(self.name, 0)
        usual = WARY_SILENCE_SECONDS if is_wary else SILENCE_SECONDS
        call = Call(os.fsencode(text), upload, output, login, SLOW_SILENCE_SECONDS if slow else usual)
        try:
            status, errors = self._exchange(call)
        except TimeoutError:
            if not is_wary:
                self._wary_until[self.name] = time.monotonic() + WARY_FOR_SECONDS
            raise UnreachableError(f"Commands on {self.name} do not end.", "A disk there may hang.") from None
        self._wary_until.pop(self.name, None)
        output.seek(0)
        start = output.read(1 << 16).find(OPENING)
        if status or start < 0:
            said = errors.strip() or f"exit status {status}"
            raise TargetError(f"On {self.name}: {said}", "Check the target's folders, and the free space there.")
        output.seek(start + len(OPENING))

    @abstractmethod
    def _exchange(self, call: Call) -> tuple[int, str]:
        """Return bash's status and its standard error, or raise TimeoutError."""


class OwnShell(Shell):
    """This machine, which is a login node."""

    name = "this machine"

    def _exchange(self, call: Call) -> tuple[int, str]:
        kept = {k: v for k, v in os.environ.items() if k in KEPT_VARIABLES or k.startswith(KEPT_PREFIXES)}
        return exchange(["bash", "-s"], kept, call)


def exchange(command: Sequence[str], variables: Mapping[str, str], call: Call) -> tuple[int, str]:
    """Files and not pipes take its output, since a shared connection that it starts would hold a pipe open."""

    def feed_and_wait() -> int:
        assert process.stdin is not None
        with suppress(BrokenPipeError), process.stdin:
            process.stdin.write(call.script)
            if call.upload:
                copyfileobj(call.upload, process.stdin, 1 << 16)
        return process.wait()

    def bytes_moved() -> int:
        return os.fstat(call.output.fileno()).st_size + (call.upload.tell() if call.upload else 0)

    with tempfile.TemporaryFile() as errors:
        process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=call.output, stderr=errors, env=variables, start_new_session=True
        )
        feeder = ThreadPoolExecutor(1)
        try:
            status, moved, silent_seconds = feeder.submit(feed_and_wait), 0, 0
            while not wait([status], timeout=1).done:
                before, moved = moved, bytes_moved()
                silent_seconds = silent_seconds + 1 if moved == before else 0
                if silent_seconds >= call.seconds:
                    raise TimeoutError
        finally:
            process.kill()
            feeder.shutdown(wait=False)
        errors.seek(0)
        return status.result(), errors.read().decode(errors="replace")


def on_each(items: Iterable[T], work: Callable[[T], R]) -> list[R | TargetError]:
    """Do the work for all at once. An item's result is the error, where its target gave one."""

    def attempt(item: T) -> R | TargetError:
        try:
            return work(item)
        except TargetError as error:
            return error

    items = list(items)
    if len(items) < 2:
        return [attempt(item) for item in items]
    with ThreadPoolExecutor(MOST_AT_ONCE) as pool:
        return list(pool.map(attempt, items))


def on_all(items: Iterable[T], work: Callable[[T], R]) -> list[R]:
    results = []
    for result in on_each(items, work):
        if isinstance(result, TargetError):
            raise result
        results.append(result)
    return results


def first_then_all(items: Sequence[T], work: Callable[[T], R]) -> list[R]:
    """The first goes alone, since the others may share its disk."""
    return [work(items[0]), *on_all(items[1:], work)]
