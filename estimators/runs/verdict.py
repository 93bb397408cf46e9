"""Decide how a run ended from its ranks' own records, and say why in words that help."""

from __future__ import annotations

import json
import os
import shutil
import signal
import time
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from estimators.job import Job
from estimators.runs import record
from estimators.runs.known_causes import hint_for
from estimators.runtime import completion
from estimators.runtime.records import RunFolder
from estimators.store.patterns import lazy_pattern

QUOTED_LINES, QUOTED_BYTES = 30, 8192
ABORT = lazy_pattern(r"(?:MPI_ABORT was invoked on rank|Uncaught exception on rank|MPI_Abort\(.*\) - process) (\d+)")
CUT_SHORT = lazy_pattern(r"Node \d+ (\(.*\) )?was lost|Slurm ended job \S+ as TIMEOUT")
SCANCEL = lazy_pattern(r"Slurm ended job \S+ as CANCELLED")
FULL_DISK_BYTES = 128 << 10
KILLED = (-signal.SIGKILL, 128 + signal.SIGKILL)  # The second is how a shell reports it.


class Outcome(NamedTuple):
    status: str
    error: Mapping[str, str] | None = None

    @property
    def is_worth_a_restart(self) -> bool:
        return self.error is not None and self.error["code"] in ("RankFailed", "JobLost")


CANCELED = Outcome(record.CANCELED)


def failed(code: str, message: str, log: str | None = None) -> Outcome:
    if log and (lines := last_lines(log)):
        message += f" The last lines of console/{os.path.basename(log)}:\n{lines}"
    if code != "BuildFailed" and (hint := hint_for(message)):
        message += f"\nHint: {hint}"
    return Outcome(record.FAILED, {"code": code, "message": message})


def out_of_time(job: Job, stragglers: str | None) -> Outcome:
    message = f"The run reached its time limit: max_run_duration_seconds is {job.time_limit}. {stragglers or ''}"
    return Outcome(record.CANCELED, {"code": "TimeLimit", "message": message.rstrip()})


def with_disk_note(outcome: Outcome, folder: RunFolder) -> Outcome:
    """On a full disk a rank cannot even write its traceback."""
    if outcome.status != record.FAILED or not outcome.error or shutil.disk_usage(folder.path).free > FULL_DISK_BYTES:
        return outcome
    message = f"No space is left on the disk that holds the run. {outcome.error['message']}"
    return outcome._replace(error={"code": "DiskFull", "message": message})


def _named(ranks: Sequence[int]) -> str:
    shown = ", ".join(map(str, ranks[:8])) + (", ..." if len(ranks) > 8 else "")
    return f"rank {shown}" if len(ranks) == 1 else f"ranks {shown}"


def last_lines(path: str) -> str:
    try:
        with open(path, "rb") as file:
            file.seek(max(0, os.fstat(file.fileno()).st_size - QUOTED_BYTES))
            return "\n".join(file.read(QUOTED_BYTES).decode(errors="replace").splitlines()[-QUOTED_LINES:])
    except OSError:
        return ""


def how_it_ended(code: int) -> str:
    if code >= 0:
        return f"exited with status {code}"
    name = signal.Signals(-code).name if -code in list(signal.Signals) else f"signal {-code}"
    return f"was killed by {name}" + (" (often for lack of memory)" if name == "SIGKILL" else "")


class Exits:
    """The exit records that the ranks have written so far."""

    def __init__(self, folder: RunFolder, job: Job) -> None:
        self._folder, self._job = folder, job
        self._counted = job.counted_ranks
        self._roles = [role._asdict() for role in job.roles]
        self.records: dict[int, dict[str, Any]] = {}

    def refresh(self) -> None:
        for rank in self._folder.ranks_with(".exit"):
            if rank not in self.records and rank < self._job.world_size:
                with open(self._folder.exit_record(rank), encoding="utf-8") as file:
                    self.records[rank] = json.load(file)

    @property
    def some_running(self) -> bool:
        return len(self.records) < self._job.world_size

    @property
    def all_succeeded(self) -> bool:
        return completion.decide(self._roles, self.records) == completion.SUCCEEDED

    @property
    def some_failed(self) -> bool:
        return completion.decide(self._roles, self.records) == completion.FAILED

    def stragglers(self, seconds: float) -> str | None:
        """Say so if some ranks finished that long ago and others have not.

        This fails nothing, since one rank may rightly go on to save or evaluate alone.
        """
        # An MPI rank whose script has ended waits in MPI_Finalize, so it has only its world record.
        ends = {rank: os.path.getmtime(self._folder.world_record(rank)) for rank in self._folder.ranks_with(".world")}
        ends |= {rank: each["time"] for rank, each in self.records.items() if not each["code"] and not each["stopped"]}
        finished = [rank for rank in self._counted if rank in ends and time.time() - ends[rank] >= seconds]
        others = [rank for rank in self._counted if rank not in ends]
        if not finished or not others or self._job.launcher == "tasks":
            return None
        return (
            f"{_named(finished).capitalize()} finished with status 0, and {_named(others)} did not. "
            "A rank that is waiting for a finished one will wait for ever."
        )

    def judge(self, launcher_ending: str | None) -> Outcome:
        if self.all_succeeded:
            return self._judge_world()
        if launcher_ending and SCANCEL.match(launcher_ending):
            return Outcome(record.CANCELED, {"code": "CanceledOnTarget", "message": launcher_ending})
        if launcher_ending and CUT_SHORT.match(launcher_ending):
            # The ranks that then failed only report a broken connection.
            return failed("JobLost", f"The job was cut short. {launcher_ending}")
        if self.some_failed:
            rank = min(self._failures(), key=lambda each: self.records[each]["time"])
            message = f"The script failed: rank {rank} {how_it_ended(self.records[rank]['code'])}."
            if memory := self._lack_of_memory(launcher_ending):
                message += f" {memory}"
            return failed("RankFailed", message, self._folder.log(rank))
        if aborted := self._judge_abort():
            return aborted
        rank = next(each for each in self._counted if each not in self.records or self.records[each]["stopped"])
        what = "was stopped from outside the run" if rank in self.records else "left no record of its end"
        logs = [*map(self._folder.node_log, range(self._job.node_count)), self._folder.log(rank)]
        log = next(filter(last_lines, logs), None)
        sentences = (f"The job was cut short: rank {rank} {what}.", self.stragglers(0), launcher_ending)
        return failed("JobLost", " ".join(filter(None, sentences)), log)

    def _lack_of_memory(self, launcher_ending: str | None) -> str | None:
        if launcher_ending and "memory" in launcher_ending:
            return launcher_ending
        witnesses = sorted(rank for rank, each in self.records.items() if each.get("saw_oom_kill"))
        if not witnesses:
            return None
        if self._job.container:
            which = f" of rank {witnesses[0]}" if self._job.node_count > 1 else ""
            return f"The container{which} ran out of memory."
        # Outside a container the kernel's count may take in other programs.
        if any(self.records[rank]["code"] in KILLED for rank in witnesses):
            return "The job ran out of memory."
        return "The kernel killed a process for lack of memory meanwhile, perhaps one that the script had started."

    def _judge_abort(self) -> Outcome | None:
        """MPI_Abort kills the wrappers too, so only the logs can say which rank called it."""
        tails = {rank: last_lines(self._folder.log(rank)) for rank in self._counted if rank not in self.records}
        named = ABORT.search("\n".join([last_lines(self._folder.launcher_log), *tails.values()]))
        if named:
            rank = int(named[1])
            return failed("RankFailed", f"The script failed: rank {rank} called MPI_Abort.", self._folder.log(rank))
        for rank, tail in tails.items():
            if "Traceback (most recent call last)" in tail:
                message = f"The job was cut short, and the log of rank {rank} ends in a traceback."
                return failed("JobLost", message, self._folder.log(rank))
        return None

    def _failures(self) -> list[int]:
        role_of = completion.roles_by_rank(self._roles)
        failures = (rank for rank, each in self.records.items() if each["code"] != 0 and not each["stopped"])
        return [rank for rank in failures if role_of[rank]["min_failed"]]

    def _judge_world(self) -> Outcome:
        for rank, each in sorted(self.records.items()):
            if self._job.launcher == "mpi" and each["world_size"] not in (None, self._job.world_size):
                return failed(
                    "WrongWorldSize",
                    f"The job asked for {self._job.world_size} ranks, but rank {rank} was in an MPI world of size "
                    f"{each['world_size']}.\nHint: mpirun and the script's MPI library come from different builds. "
                    "Install both in the same environment.",
                )
        return Outcome(record.COMPLETED)
