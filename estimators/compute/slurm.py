"""The Slurm target: one batch job, from a login node or over SSH. It needs no accounting."""

from __future__ import annotations

import io
import os
import re
import shlex
import tarfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from shlex import quote
from typing import Any

from estimators.build.lock import Lock
from estimators.compute import local_prepare, slurm_script
from estimators.compute.remote import probe, trees
from estimators.compute.remote.attempt import State
from estimators.compute.remote.environment import send_environment
from estimators.compute.remote.openssh import SshShell
from estimators.compute.remote.scripts import agent_line
from estimators.compute.remote.shell import NoRoomError, OwnShell, Shell, UnreachableError
from estimators.compute.remote.target import RemoteTarget
from estimators.compute.slurm_script import PLAIN_COMMANDS
from estimators.compute.target import Prepared, Request
from estimators.errors import TargetError, nearest_hint
from estimators.job import Job
from estimators.launch import gang
from estimators.runtime.gang.folder import GangFolder
from estimators.runtime.records import write_atomically
from estimators.store.records import digest

ENDED = re.compile("BOOT_FAIL|CANCELLED|COMPLETED|DEADLINE|FAILED|NODE_FAIL|OUT_OF_MEMORY|PREEMPTED|TIMEOUT")
CONTROLLER_AWAY = re.compile(
    "Unable to contact slurm controller|backup controller in standby|temporarily unable"
    "|Socket timed out|Zero Bytes were transmitted"
)
SUBMIT_LIMIT = re.compile(r"(?:QOS|Assoc)(?:Max|Grp)SubmitJob\w*")
# A site's own commands may print more than Slurm's.
JOB_ID = re.compile(r"(?m)^(?:Submitted batch job )?(\d+)(?:(?:;| on cluster )(\S+))?$")
STATE_LINE = re.compile(r"(?m)^([A-Z_]+)\|(.*)$")
# Slurm writes this to the job's output. The agents get only a signal, and squeue may say no more than COMPLETING.
LAST_WORDS = re.compile(r"\*\*\* JOB (\d+) ON \S+ CANCELLED AT \S+ (.*?) ?\*\*\*")
STATE_BY_CAUSE = {"": "CANCELLED", "DUE to SIGNAL Terminated": "CANCELLED", "DUE TO TIME LIMIT": "TIMEOUT"}
ADVICE = {
    "TIMEOUT": " It reached Slurm's time limit. Give the target a longer `time`, or `requeue` to carry on past it.",
    "OUT_OF_MEMORY": " It ran out of memory: raise resources.memory.",
}
NO_OUTPUT = " It left no output: the compute nodes must share the target's work_folder, and have room in it."
# A node may have to unpack a large environment first.
JOIN_SECONDS = 1800
# Nothing waits on the login node's silence, and a new connection may cost the user a second factor.
SILENCE_SECONDS = 90


class SlurmTarget(RemoteTarget):
    _last_state = ""

    def unknown_site(self) -> dict[str, Any]:
        return probe.folders_of(self.definition, "<home>") | {"uid": "<uid>", "partitions": {}}

    def shells(self) -> Sequence[Shell]:
        login = self.definition["login"]
        return [
            SshShell(login, self.definition["ssh_config"], self.job.target, SILENCE_SECONDS) if login else OwnShell()
        ]

    def survey(self, job: Job, warnings: list[str]) -> tuple[Job, dict[str, Any]]:
        (shell,), job = self.shells(), probe.without_container(job, "Slurm's nodes run no containers", warnings)
        if isinstance(shell, SshShell):
            shell.log_in()
        if job.preemptible and not self.definition["preemptible"]:
            warnings.append(
                f"The job is requeued if it is preempted, but {job.target} names no `preemptible` options, "
                "so it has the usual partition and QoS."
            )
        # The partitions' limits are not known yet, and some sites refuse a job that gives no time.
        shortest = dict.fromkeys((slurm_script.partition_of(slurm_script.options(job, {})) or "*").split(","), 1)
        trial = shlex.join(["sbatch", "--test-only", *slurm_script.options(job, shortest)])
        questions = {"sbatch": "command -v sbatch", "usual": 'echo "$SBATCH_PARTITION"'}
        questions["partitions"] = f"{PLAIN_COMMANDS}; sinfo -a -h -o '%P %l'"
        questions["trial"] = slurm_script.refusal_of(trial)
        answers = probe.ask(shell, job, questions, login=True)
        if not answers["sbatch"]:
            raise TargetError(f"There is no sbatch on {shell.name}.", "Give the cluster's login node as `login`.")
        probe.require_python(shell, job, answers)
        limits: dict[str, int | None] = {}
        for name, limit in (line.split()[:2] for line in answers["partitions"].splitlines() if len(line.split()) > 1):
            limits[name.rstrip("*")] = slurm_script.minutes(limit)
            if name.endswith("*"):  # sinfo's mark for the default partition.
                limits["*"] = slurm_script.minutes(limit)
        limits |= {"*": limits[answers["usual"]]} if answers["usual"] in limits else {}
        self._require_accepted(job, answers["trial"], [name for name in limits if name != "*"])
        return job, probe.site_of(self.definition, answers) | {"partitions": limits}

    def report(self, site: Mapping[str, Any]) -> list[str]:
        names = ", ".join(name for name in site["partitions"] if name != "*")
        return [f"sbatch on {self.shells()[0].name} accepts the target's options", f"partitions: {names}"]

    def prepare(self, job: Job) -> Prepared:
        prepared = self.prepare_here(job)
        if not job.packages:
            return prepared
        lock = Lock.load(self.folder.lock)
        return local_prepare.relocated(prepared, f"{self._node_folder()}/envs/{lock.key}", lock)

    def preview(self, job: Job) -> Prepared:
        job = probe.without_container(job, "Slurm's nodes run no containers", [])
        return self.preview_at(job, f"{self._node_folder()}/envs/<the lock's key>")

    def request(self, job: Job, prepared: Prepared) -> Request:
        run, scratch = self.there, f"{self._node_folder()}/runs/{self.folder.id}"
        resumable = slurm_script.is_resumable(job)
        settings = gang.Gang(
            job.cores, f"{scratch}/work", scheduler=True, resumable=resumable, join_seconds=JOIN_SECONDS
        )
        variables = prepared.launcher_variables(job, has_agents=True) | {"ESTIMATORS_PRIVATE": run.file("private")}
        agent = agent_line(run, prepared, variables, ())
        files = {
            "job.sh": slurm_script.batch_script(job, run),
            "node.sh": slurm_script.node_script(
                run, self._node_folder(), prepared.prefix, self._archive(prepared), agent
            ),
        }
        own = ["--parsable", f"--job-name={run.id}", f"--chdir={run.path}", f"--output={run.launcher_log}"]
        command = ["sbatch", *own, "--open-mode=append", *slurm_script.options(job, self.site["partitions"])]
        return Request([*command, run.file("job.sh")], {}, files, self.describe(job, prepared, settings))

    def send_software(self, job: Job, prepared: Prepared) -> None:
        if job.packages:
            archive = self._archive(prepared)
            send_environment(self.shells(), self.folder, job.packages, str(prepared.prefix), archive, self.settings)

    def runtime_files(self) -> dict[str, str | bytes]:
        """One file on the shared disk. Each node unpacks it on its own, where the link leads."""
        packed = io.BytesIO()
        with tarfile.open(fileobj=packed, mode="w") as archive:
            archive.add(self.folder.runtime, "runtime")
        link = Path(self.folder.file("runtime-there"))
        link.unlink(missing_ok=True)
        link.symlink_to(f"{self._node_folder()}/runs/{self.folder.id}/runtime")
        return {"runtime.tar": packed.getvalue(), "runtime": str(link)}

    def launch(self, request: Request) -> None:
        run, first = self.there, GangFolder(self.there.path)
        command = shlex.join(word.replace(first.launcher_log, run.launcher_log) for word in request.command)
        trees.send(self.shells()[0], run.path, self.attempt_files(request), once=f"sent{run.mark}")
        said = self._slurm(slurm_script.submitting(command, run), slow=True)
        if not (found := JOB_ID.findall(said)):
            raise TargetError(f"sbatch printed no job id: {said}", "Look for the job with `squeue --me`.")
        write_atomically(self.folder.launcher_pid, ";".join(filter(None, found[-1])))
        with open(self.folder.build_log, "a") as log:
            print(f"Submitted as Slurm job {found[-1][0]}", file=log)

    def poll(self, request: Request) -> str | None:
        ending = super().poll(request)
        if ending is not None and os.path.exists(self.folder.launcher_log):
            said = LAST_WORDS.findall(Path(self.folder.launcher_log).read_text(errors="replace"))
            if said and (state := STATE_BY_CAUSE.get(said[-1][1])):
                return _ended_as(said[-1][0], state)
        return ending

    def state(self) -> State:
        number, words = self._job_words()
        missing = 'grep -q "Invalid job id" <<< "$said" && said= || { echo "$said" >&2; exit 1; }'
        said = self._slurm(
            f"said=$(squeue -h -t all -o '%T|%r' {words} -j {number} 2>&1) || {{ {missing}; }}; echo \"$said\""
        )
        state, reason = (STATE_LINE.findall(said) or [("", "")])[-1]
        # A job that is being requeued passes through such a state.
        is_settled, self._last_state = state == self._last_state or not slurm_script.is_resumable(self.job), state
        if not state:
            return State(ended=f"Slurm no longer knows job {number}.")
        if ENDED.fullmatch(state) and is_settled:
            is_unseen = state == "FAILED" and not os.path.exists(self.folder.launcher_log)
            return State(ended=_ended_as(number, state) + (NO_OUTPUT if is_unseen else ""))
        if state == "SUSPENDED":
            return State(f"Slurm to resume job {number}")
        waits = state in ("PENDING", "CONFIGURING") or state.startswith("REQUEUE")
        why = "" if reason == "None" else f" ({reason})"
        return State(f"Slurm to start job {number}{why}" if waits else None)

    def kill(self) -> None:
        ending = self.folder.ending()
        if not os.path.exists(self.folder.launcher_pid):
            # sbatch may have taken the job, and its answer been lost.
            self._slurm(f'scancel --quiet --user="$(id -u)" --name={self.folder.id}')
        elif ending is None or ending["lost"]:  # Agents that ended together leave the batch script to end.
            number, words = self._job_words()
            self._slurm(f"scancel --quiet {words} {number}")

    def _slurm(self, script: str, slow: bool = False) -> str:
        try:
            return self.shells()[0].run(f"{PLAIN_COMMANDS}\n{script}", login=True, slow=slow)
        except TargetError as error:
            if CONTROLLER_AWAY.search(error.message):
                raise UnreachableError(error.message, "The run is looked for again shortly.") from None
            if limit := SUBMIT_LIMIT.search(error.message):
                raise NoRoomError(f"Slurm to take another of your jobs ({limit[0]})") from None
            if not isinstance(error, UnreachableError):
                raise TargetError(error.message, "Check the target's partition, account, QoS and options.") from None
            raise

    def _job_words(self) -> tuple[str, str]:
        number, _, cluster = Path(self.folder.launcher_pid).read_text().partition(";")
        return number, f"-M {quote(cluster)}" if cluster else ""

    def _node_folder(self) -> str:
        home = self.site.get("home", "<home>")
        return f"{probe.expanded(self.definition['node_folder'], home)}/estimators-{self.site['uid']}"

    def _archive(self, prepared: Prepared) -> str:
        return f"{self.site['cache']}/envs/{digest(prepared.prefix)}.tar.gz"

    def _require_accepted(self, job: Job, refusal: str, partitions: Sequence[str]) -> None:
        """Nodes that are down just now are worth waiting for."""
        if not refusal or "down, drained or reserved" in refusal:
            return
        if CONTROLLER_AWAY.search(refusal):
            raise UnreachableError(f"Slurm does not answer: {' '.join(refusal.split())}", "Try again shortly.")
        asked = slurm_script.partition_of(slurm_script.options(job, {}))
        if asked and partitions and not set(asked.split(",")) <= set(partitions):
            hint = f"{nearest_hint(asked, partitions, '')} It has: {', '.join(partitions)}.".strip()
            raise TargetError(f"The cluster of {job.target} has no partition {asked!r}.", hint)
        hint = "Check node_count, the job's resources, and the target's partition, account, QoS and options."
        raise TargetError(f"Slurm refuses the job: {' '.join(refusal.split())}", hint)


def _ended_as(number: str, state: str) -> str:
    return f"Slurm ended job {number} as {state}.{ADVICE.get(state, '')}"
