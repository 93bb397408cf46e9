"""The detached process that takes one run from Queued to a final status.

Each stage can be entered again from the run's folder alone, so a new supervisor carries on wherever a
killed one stopped.
"""

from __future__ import annotations

import errno
import os
import sys
import time
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any

from estimators.compute import open_target, processes
from estimators.compute.target import HELD_UP_FILE, Request, Target
from estimators.errors import EstimatorError
from estimators.job import Job
from estimators.runs import record as statuses
from estimators.runs import verdict
from estimators.runs.preparation import prepare
from estimators.runs.queue import Ticket
from estimators.runs.record import CANCEL_FILE, RESERVE_FILE, read_job, read_run, update_run
from estimators.runs.snapshot import remove_tree
from estimators.runs.supervision import CLIENT_VARIABLES
from estimators.runs.verdict import Outcome
from estimators.runs.watch import Watch
from estimators.runtime.records import RunFolder
from estimators.store.folders import Store
from estimators.store.records import read_record, write_record
from estimators.store.secrets import remove_private_folder
from estimators.store.settings import Settings

REQUEST_FILE = "request.json"
# What most runs need, and would otherwise load only once the client is waiting for them.
LOADED_AHEAD = ("estimators.compute.local", "hashlib")
LOADED_WHILE_IDLE = tuple(f"estimators.build.{name}" for name in ("lock", "steps", "prefix", "locking", "base_image"))


class Supervisor:
    """`lock` is the run's lock, held until exit. Closing `checked` tells the starter that the status is true."""

    def __init__(self, path: str, job: Job, lock: int, checked: int, is_first: bool) -> None:
        self.job, self.lock, self._is_first = job, lock, is_first
        self._checked: int | None = checked
        self.store = Store(Path(path).parents[1])
        self.record = read_run(RunFolder(path))
        for name in [name for name in os.environ if name.startswith(CLIENT_VARIABLES)]:
            del os.environ[name]
        os.environ.update(self.record["client_variables"])
        self._enter_attempt(path)
        # A copy of a live run names the original's container, which is not the copy's to watch or stop.
        self._was_moved = os.path.realpath(self.record["settings"]["home"]) != str(self.store.path)
        saved = self.folder.file(REQUEST_FILE)
        self._request = Request(**read_record(saved)) if os.path.exists(saved) and not self._was_moved else None
        self.ticket = Ticket(self.store, self.folder, self.record["times"][statuses.QUEUED])

    def run(self) -> None:
        if self.record["status"] in statuses.FINAL:
            return
        if self.record["status"] != statuses.FINALIZING:
            try:
                outcome = self._reach_outcome()
            except Exception as error:
                with suppress(OSError):
                    sys.excepthook(type(error), error, error.__traceback__)
                cause = str(error) if isinstance(error, EstimatorError | OSError) else repr(error)
                outcome = verdict.failed("SupervisorError", f"The run could not go on: {cause}")
            outcome = verdict.with_disk_note(outcome, self.folder)
            if outcome.status == statuses.FAILED:
                from estimators.runs.left_out import with_ignore_rule

                outcome = with_ignore_rule(outcome, self.folder)
            self._update(status=statuses.FINALIZING, outcome=outcome._asdict())
        self._finalize()

    def _reach_outcome(self) -> Outcome:
        if self._was_moved:
            home = self.record["settings"]["home"]
            return verdict.failed("Moved", f"The run was copied or moved from {home} before it had ended.")
        if "ran_in" not in self.record and (outcome := self._wait_in_queue() or self._prepare()):
            return outcome
        if self.job.is_local and not self._is_first:
            self.ticket.resume(self.job)
        return self._run_attempts()

    def abandon(self) -> None:
        """The run's folder was deleted, and with it the only way to cancel the job."""
        self.target.stop(self._request)
        self.ticket.leave()
        self._remove_private_folder()

    def _remove_private_folder(self) -> None:
        if not self._was_moved:  # A copy of a live run has the original's id.
            remove_private_folder(self.folder.id)

    def _enter_attempt(self, path: str) -> None:
        self.folder = RunFolder(path, self.record["attempt"])
        self.target: Target = open_target(self.job, Settings(**self.record["settings"]), self.folder)

    def _update(self, **changes: Any) -> None:
        try:
            update_run(self.folder, self.record, **changes)
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT) or "status" not in changes:
                raise
            # The job goes first, or it would take the space that was put by for the last records.
            self.target.stop(self._request)
            Path(self.folder.file(RESERVE_FILE)).unlink(missing_ok=True)
            update_run(self.folder, self.record, **changes)

    def _status_is_true(self) -> None:
        if self._checked is not None:
            os.close(self._checked)
            self._checked = None

    def _is_canceled(self) -> bool:
        return os.path.exists(self.folder.file(CANCEL_FILE)) or not os.path.exists(self.folder.path)

    def _wait_in_queue(self) -> Outcome | None:
        for reason in (self.ticket if self.job.is_local else self.target).wait_for_turn(self.job):
            if self._is_canceled():
                return verdict.CANCELED
            self._status_is_true()
            self._note_waiting(reason)
        self._status_is_true()
        return verdict.CANCELED if self._is_canceled() else None

    def _note_waiting(self, reason: str) -> None:
        if reason != self.record.get("waiting_for"):
            with suppress(OSError), open(self.folder.build_log, "a") as log:
                queued = "Queued behind other runs" if self.job.is_local else "Queued"
                print(f"{queued}, waiting for {reason}", file=log)
                self._update(waiting_for=reason)

    def _prepare(self) -> Outcome | None:
        """Return None once the job can start."""
        if statuses.PREPARING in self.record["times"]:
            self.target.stop(None)  # The last supervisor's build.
        if not self._is_first:
            from estimators.runs.runtime_copy import renew_runtime

            renew_runtime(self.folder, self.job)
        self._update(status=statuses.PREPARING, waiting_for=None)
        result = prepare(self.folder, self.job, self.target, self.lock, self._tend_preparation)
        if isinstance(result, Outcome):
            return result
        write_record(self.folder.file(REQUEST_FILE), result["request"])
        self._request = Request(**result["request"])
        warnings = [*self.record["warnings"], *result["warnings"]]
        if not self._is_first and self.job.is_local and not self._request.container:
            warnings.append(
                "The supervisor was replaced before the job started, so the job inherits the variables of the "
                "process that replaced it. Put those that matter in environment_variables."
            )
        status = statuses.RUNNING if self.job.is_local else statuses.PREPARING
        self._update(status=status, waiting_for=None, warnings=warnings, ran_in=result["ran_in"])
        return None

    def _tend_preparation(self) -> bool:
        """Show what holds it up, and return whether the run is canceled."""
        with suppress(OSError):
            held_up = Path(self.folder.file(HELD_UP_FILE))
            reason = held_up.read_text() if held_up.exists() else None
            if reason != self.record.get("waiting_for"):
                self._update(status=statuses.QUEUED if reason else statuses.PREPARING, waiting_for=reason)
        return self._is_canceled()

    def _run_attempts(self) -> Outcome:
        """The time limit covers all the attempts together. A remote job keeps to it by itself."""
        request = self._request
        assert request is not None
        deadline = float("inf")
        if self.job.is_local and self.job.time_limit:
            deadline = self.record["times"][statuses.RUNNING] + self.job.time_limit
        job_as_run = self.job.as_run_in(self.record["ran_in"]["image"])
        while True:
            self.target.start(request)
            import_module("estimators.runs.collection")  # While the job starts, and not once it has ended.
            outcome = Watch(self.folder, job_as_run, self.target, request).until_over(deadline, self._on_alive)
            self._follow_sighting()
            attempt = self.folder.attempt
            if not outcome.is_worth_a_restart or attempt > self.job.max_restarts or self._is_canceled():
                return outcome
            assert outcome.error is not None
            self.target.stop(request)
            message = f"Attempt {attempt} of {self.job.max_restarts + 1} failed, and the job starts again."
            warnings = [*self.record["warnings"], f"{message} {outcome.error['message']}"]
            self._update(attempt=attempt + 1, warnings=warnings, notice=None)
            self._enter_attempt(self.folder.path)

    def _on_alive(self, notice: str | None) -> None:
        with suppress(OSError):
            self._follow_sighting()
            notice = self.target.sighting.notice or notice
            if notice != self.record.get("notice"):
                self._update(notice=notice)
        self._status_is_true()

    def _follow_sighting(self) -> None:
        """A remote job is Queued while its scheduler holds it, and Running from when its ranks started."""
        waits, _, started = self.target.sighting
        if started and statuses.RUNNING not in self.record["times"]:
            # The node's clock may differ from this one.
            self.record["times"][statuses.RUNNING] = min(max(started, *self.record["times"].values()), time.time())
        status = statuses.QUEUED if waits else statuses.RUNNING if started else self.record["status"]
        if (waits or started) and (status, waits) != (self.record["status"], self.record.get("waiting_for")):
            if waits:
                self._note_waiting(waits)
            self._update(status=status, waiting_for=waits)

    def _finalize(self) -> None:
        from estimators.runs.collection import collect

        outcome = Outcome(**self.record["outcome"])
        self.target.stop(self._request)
        self.ticket.leave()
        self._remove_private_folder()
        Path(self.folder.file(RESERVE_FILE)).unlink(missing_ok=True)
        if not self.record.get("collected"):
            try:
                warnings = collect(self.folder, self.job, self.target, self.store)
                self._update(collected=True, warnings=[*self.record["warnings"], *warnings])
            except (OSError, EstimatorError) as error:
                message = f"The results could not all be collected, so {self.folder.work} is kept: {error}"
                cause = f"{outcome.error['message']}\n" if outcome.error else ""
                outcome = verdict.failed("CollectFailed", cause + message)
        if self.record.get("collected"):
            for path in (self.folder.work, self.folder.file("nodes")):
                remove_tree(Path(path))
        self._update(status=outcome.status, error=outcome.error, notice=None, waiting_for=None)


def main(path: str, lock: int, checked: int, job: dict[str, Any] | None = None) -> None:
    processes.carry_mark(None)
    given = Job.from_dict(job) if job else None
    supervisor = Supervisor(path, given or read_job(RunFolder(path)), lock, checked, is_first=bool(given))
    try:
        supervisor.run()
    finally:
        if not os.path.exists(supervisor.folder.file("run.json")):
            supervisor.abandon()
    os._exit(0)  # Tidying Python's memory would hold a core that the client wants.
