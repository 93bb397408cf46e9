"""The detached process that takes one run from Queued to a final status.

Each stage can be entered again from the run's folder alone, so a new supervisor carries on wherever a
killed one stopped.
"""

from __future__ import annotations

import json
import os
import signal
import sys
import time
import traceback
from collections.abc import Iterator
from pathlib import Path

from estimators.compute import open_target, processes
from estimators.compute.target import Request
from estimators.errors import EstimatorError
from estimators.job import Job
from estimators.runs import record as statuses
from estimators.runs import verdict
from estimators.runs.preparation import PREPARED_FILE, start_preparing
from estimators.runs.record import CANCEL_FILE, read_job, read_run, update_run
from estimators.runs.snapshot import SNAPSHOT_FILE, new_files, remove_tree
from estimators.runs.submission import CLIENT_VARIABLES
from estimators.runs.verdict import Outcome
from estimators.runtime.records import RunFolder
from estimators.store.records import read_record, write_record
from estimators.store.settings import Settings

STOP_GRACE_SECONDS = 20
FAILURE_GRACE_SECONDS = 3
LAUNCHER_EXIT_SECONDS = 5
REQUEST_FILE = "request.json"


def ticks(seconds: float = float("inf")) -> Iterator[None]:
    """Poll quickly at first, for short jobs, and then gently."""
    started = time.monotonic()
    while (elapsed := time.monotonic() - started) < seconds:
        yield
        time.sleep(min(0.2, 0.003 + elapsed / 50))


class Supervisor:
    def __init__(self, folder: RunFolder, job: Job, lock: int) -> None:
        self.folder, self.job, self.lock = folder, job, lock
        self.record = read_run(folder)
        for name in [name for name in os.environ if name.startswith(CLIENT_VARIABLES)]:
            del os.environ[name]
        os.environ.update(self.record["client_variables"])
        self.target = open_target(job.target, Settings(**self.record["settings"]), folder)

    def run(self) -> None:
        if self.record["status"] in statuses.FINAL:
            return
        if self.record["status"] != statuses.FINALIZING:
            try:
                outcome = self._prepare() or self._watch()
            except Exception as error:
                traceback.print_exc()
                cause = str(error) if isinstance(error, EstimatorError | OSError) else repr(error)
                outcome = verdict.failed("SupervisorError", f"The run could not go on: {cause}")
            update_run(self.folder, self.record, status=statuses.FINALIZING, outcome=outcome._asdict())
        self._finalize()

    def _saved_request(self) -> Request | None:
        path = self.folder.file(REQUEST_FILE)
        return Request(**read_record(path)) if os.path.exists(path) else None

    def _is_canceled(self) -> bool:
        return os.path.exists(self.folder.file(CANCEL_FILE))

    def _prepare(self) -> Outcome | None:
        """Return None once the run is Running."""
        if self.record["status"] == statuses.RUNNING:
            return None
        if self.record["status"] == statuses.PREPARING:
            self.target.stop(None)  # The last supervisor's build.
        update_run(self.folder, self.record, status=statuses.PREPARING)
        child = start_preparing(self.folder, self.job, self.target, self.lock)
        for _ in ticks():
            if self._is_canceled():
                return verdict.CANCELED
            pid, status = os.waitpid(child, os.WNOHANG)
            if pid:
                break
        if status != 0:
            code = os.waitstatus_to_exitcode(status)
            return verdict.failed(
                "BuildFailed", f"Preparing the run {verdict.how_it_ended(code)}.", self.folder.build_log
            )
        result = read_record(self.folder.file(PREPARED_FILE))
        os.unlink(self.folder.file(PREPARED_FILE))
        if "error" in result:
            return verdict.failed("BuildFailed", f"{result['error']}\nThe whole log is console/build.log.")
        write_record(self.folder.file(REQUEST_FILE), result["request"])
        warnings = [*self.record["warnings"], *result["warnings"]]
        update_run(self.folder, self.record, status=statuses.RUNNING, warnings=warnings, ran_in=result["ran_in"])
        return None

    def _watch(self) -> Outcome:
        request = self._saved_request()
        assert request is not None
        self.target.start(request)
        deadline = self.record["times"][statuses.RUNNING] + (self.job.time_limit or float("inf"))
        exits = verdict.Exits(self.folder, self.job)
        for _ in ticks():
            # Polled first: a launcher that has ended leaves no record still to come.
            ending = self.target.poll(request)
            exits.refresh()
            if exits.all_succeeded:
                self._stop_ranks(request, exits, FAILURE_GRACE_SECONDS if exits.some_running else 0)
                return exits.judge(ending)
            if exits.some_failed:
                return exits.judge(self._stop_ranks(request, exits, FAILURE_GRACE_SECONDS))
            canceled = self._is_canceled()
            if canceled or (time.time() > deadline and (ending is None or exits.were_stopped)):
                self._stop_ranks(request, exits, STOP_GRACE_SECONDS)
                return verdict.CANCELED if canceled else verdict.out_of_time(self.job)
            if ending is not None:
                return exits.judge(ending)
        raise AssertionError

    def _stop_ranks(self, request: Request, exits: verdict.Exits, grace: float) -> str | None:
        """Ask the ranks to stop and give them time. Return how the launcher ended, if it has."""
        if grace:
            Path(self.folder.stop_request).touch()
        for _ in ticks(grace):
            exits.refresh()
            if not exits.some_running or self.target.poll(request) is not None:
                break
        # A launcher that ends by itself cleans up after itself.
        for _ in ticks(0.01 if exits.some_running else LAUNCHER_EXIT_SECONDS):
            if (ending := self.target.poll(request)) is not None:
                exits.refresh()
                return ending
        return None

    def _finalize(self) -> None:
        outcome = Outcome(**self.record["outcome"])
        self.target.stop(self._saved_request())
        work, unkept = Path(self.folder.work), self.record.get("unkept")
        try:
            self.target.collect(self.job)
        except OSError as error:
            message = f"The outputs could not be collected, and are still in {work}: {error}"
            outcome = verdict.failed("CollectFailed", message)
        else:
            if unkept is None:
                names = new_files(read_record(self.folder.file(SNAPSHOT_FILE)), work)
                unkept = {"count": len(names), "names": names[:100]}
                if names:
                    warnings = [*self.record["warnings"], verdict.unkept_warning(names)]
                    update_run(self.folder, self.record, unkept=unkept, warnings=warnings)
            remove_tree(work)
        update_run(self.folder, self.record, status=outcome.status, error=outcome.error)


def main(path: str, lock: str) -> None:
    processes.carry_mark(None)
    os.set_inheritable(int(lock), False)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # A client that ignores it would pass that on.
    folder = RunFolder(path)
    try:
        job = Job.from_dict(json.load(sys.stdin))
    except ValueError:
        job = read_job(folder)
    Supervisor(folder, job, int(lock)).run()
