"""The detached process that takes a sweep to its end. A new one carries on from the sweep's folder alone."""

from __future__ import annotations

import os
import time
import traceback
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any

from estimators.compute import processes
from estimators.compute.remote.shell import Shell, UnreachableError
from estimators.errors import EstimatorError, EstimatorWarning, WorkspaceError
from estimators.runs.record import (
    CANCEL_FILE,
    CANCELED,
    COMPLETED,
    FAILED,
    QUEUED,
    RUNNING,
    read_run,
    ticks,
    update_run,
)
from estimators.runs.supervision import CLIENT_VARIABLES
from estimators.runtime.records import RunFolder, write_atomically
from estimators.store.secrets import remove_private_folder
from estimators.store.settings import Settings
from estimators.tuning.ledger import Ledger
from estimators.tuning.records import Trial, beside, read_definition
from estimators.tuning.reports import missing_metric
from estimators.tuning.search import find_search
from estimators.tuning.submission import submit_trial, template_of

# With no max_concurrent_runs, trials start until one has to queue, or until there are this many.
MOST_UNASKED = 16
OUT_OF_REACH_SECONDS = 10


class SweepSupervisor:
    """The record's `outcome` is set once no more trials may start. Closing `checked` says that the status is true."""

    def __init__(self, folder: RunFolder, record: dict[str, Any], checked: int) -> None:
        self._folder, self._record = folder, record
        self._checked: int | None = checked
        self._definition = read_definition(folder)
        self.ledger = Ledger(folder, self._definition)
        self._search = find_search(folder, self._definition)
        self._template = template_of(folder)
        self._has_more = True

    def run(self) -> None:
        self._update(status=RUNNING)
        for trial in self.ledger.active:
            if trial.stopped_by:
                self.ledger.cancel(trial)
            elif not os.path.exists(beside(self._folder, trial.id).path):
                self._submit(trial)
        while True:
            for _ in ticks():  # Quick again after each change, for short trials.
                changed = self._step()
                if not self.ledger.active and (self._outcome or not self._has_more):
                    self._finish()
                    return
                self._status_is_true()
                if changed:
                    break

    def _status_is_true(self) -> None:
        if self._checked is not None:
            os.close(self._checked)
            self._checked = None

    @property
    def _outcome(self) -> dict[str, Any] | None:
        return self._record.get("outcome")

    def _step(self) -> bool:
        ended = self.ledger.look()
        for trial in ended:
            self._learn_from(trial)
        self._has_more = (self._has_more or bool(ended)) and len(self.ledger.trials) < self._definition.max_total_runs
        minutes = self._definition.max_duration_minutes
        if os.path.exists(self._folder.file(CANCEL_FILE)) or not os.path.exists(self._folder.path):
            self._wind_up(CANCELED)
        elif self.ledger.active or self._has_more:
            is_late = minutes and time.time() > self._record["times"][RUNNING] + minutes * 60
            if is_late and not self._outcome:
                self._warn(
                    f"The sweep reached max_duration_minutes={minutes:g}, so its unfinished trials were canceled."
                )
                self._wind_up(COMPLETED)
        if self._outcome:
            # A sweep that only cannot start more lets those under way finish.
            if self._outcome["status"] != FAILED:
                self.ledger.cancel_all()
            return bool(ended)
        self.ledger.apply_policy()
        return self._start_one() or bool(ended)

    def _start_one(self) -> bool:
        active, asked = self.ledger.active, self._definition.max_concurrent_runs
        is_full = len(active) >= (asked or MOST_UNASKED) or (not asked and any(t.status == QUEUED for t in active))
        if is_full or not self._has_more:
            return False
        proposal = self._search.propose(self.ledger.trials, self.ledger.earlier)
        self._has_more = proposal is not None
        if proposal is not None:
            self._submit(self.ledger.add(proposal))
        return self._has_more

    def _submit(self, trial: Trial) -> None:
        """A target that is out of reach holds the sweep up, and does not fail it."""
        usual = self._record.get("notice")
        while True:
            try:
                self._try_to_submit(trial)
                break
            except UnreachableError as error:
                self._update(notice=f"Trial {trial.number} waits. {error.message} {error.hint or ''}".rstrip())
                self._status_is_true()
                time.sleep(OUT_OF_REACH_SECONDS)
        if self._record.get("notice") != usual:
            self._update(notice=usual)

    def _try_to_submit(self, trial: Trial) -> None:
        if self._outcome or os.path.exists(self._folder.file(CANCEL_FILE)):
            self.ledger.end(trial, CANCELED)
            return
        try:
            template = self._template._replace(job=self._search.job_for(self._template.job, trial))
            submit_trial(self._folder, template, trial, Settings(**self._record["settings"]))
        except UnreachableError:
            raise
        except (EstimatorError, OSError) as error:
            self.ledger.end(trial, FAILED)
            self._wind_up(FAILED, "TrialRefused", f"Trial {trial.number} could not be submitted: {error}")

    def _learn_from(self, trial: Trial) -> None:
        folder = beside(self._folder, trial.id)
        with suppress(OSError):
            if not os.path.exists(self._folder.lock):  # Later trials get the same packages, with no solve.
                write_atomically(self._folder.lock, Path(folder.lock).read_text())
        record = self._record_of(trial)
        if trial.number == 0:
            for message in record.get("warnings", ()):
                self._warn(message)
        has_scores = any(each.best is not None for each in self.ledger.trials)
        if has_scores and self._record.get("notice"):
            self._update(notice=None)
        elif trial.status == COMPLETED and not has_scores and not self._record.get("notice"):
            self._update(notice=missing_metric(self._definition.metric, [folder]))
        error = record.get("error") or {}
        if error.get("code") == "BuildFailed" and not any(each.is_finished for each in self.ledger.trials):
            self._wind_up(FAILED, "BuildFailed", f"{trial.id} could not be prepared: {error['message']}")

    def _record_of(self, trial: Trial) -> dict[str, Any]:
        try:
            return read_run(beside(self._folder, trial.id))
        except WorkspaceError:
            return {}

    def _wind_up(self, status: str, code: str | None = None, message: str | None = None) -> None:
        if not self._outcome or (status == CANCELED and self._outcome["status"] != CANCELED):
            self._update(outcome={"status": status, "error": code and {"code": code, "message": message}})

    def _finish(self) -> None:
        trials = self.ledger.trials
        if failed := [trial for trial in trials if trial.status == FAILED]:
            cause = (self._record_of(failed[0]).get("error") or {}).get("message", "")
            message = f"{len(failed)} of {len(trials)} trials failed. The first was {failed[0].id}: {cause}"
            if not any(trial.is_finished for trial in trials):
                self._wind_up(FAILED, "TrialsFailed", message)
            self._wind_up(COMPLETED)
            if self._record["outcome"]["status"] != FAILED:
                self._warn(message)
        elif not trials and not self._outcome:
            self._warn("The sweep started no trial: those that it resumes have tried every point.")
        self._wind_up(COMPLETED)
        if any(trial.status == COMPLETED for trial in trials) and all(trial.best is None for trial in trials):
            self._warn(missing_metric(self._definition.metric, [beside(self._folder, trial.id) for trial in trials]))
        self.ledger.say(f"The sweep is {self._record['outcome']['status']}, after {len(trials)} trials")
        remove_private_folder(self._folder.id)
        self._update(**self._record["outcome"], notice=None)

    def _warn(self, message: str) -> None:
        if message not in self._record["warnings"]:
            self._update(warnings=[*self._record["warnings"], message])

    def _update(self, **changes: Any) -> None:
        update_run(self._folder, self._record, **changes)


def main(path: str, lock: int, checked: int, job: object = None) -> None:
    """`lock` is held until exit. Only the first supervisor is given the `job`, which the folder has too."""
    processes.carry_mark(None)
    Shell.may_prompt = False
    warnings.simplefilter("ignore", EstimatorWarning)  # Each trial's record has its own.
    folder, supervisor = RunFolder(path), None
    record = read_run(folder)
    for name in [name for name in os.environ if name.startswith(CLIENT_VARIABLES)]:
        del os.environ[name]
    os.environ.update(record["client_variables"])
    home = record["settings"]["home"]
    if os.path.realpath(home) != str(Path(path).parents[1]):
        message = f"The sweep was copied or moved from {home} before it had ended."
        update_run(folder, record, status=FAILED, error={"code": "Moved", "message": message})
        return
    try:
        if job is None and not template_of(folder).job.container:
            message = (
                "The sweep's supervisor was replaced, so later trials inherit the variables of the process that "
                "replaced it. Put those that matter in environment_variables."
            )
            record["warnings"] = list(dict.fromkeys([*record["warnings"], message]))
        supervisor = SweepSupervisor(folder, record, checked)
        supervisor.run()
    except Exception as error:
        if supervisor:
            supervisor.ledger.cancel_all()
        remove_private_folder(folder.id)
        if os.path.exists(folder.file("run.json")):
            traceback.print_exc()
            cause = str(error) if isinstance(error, EstimatorError | OSError) else repr(error)
            failure = {"code": "SupervisorError", "message": f"The sweep could not go on: {cause}"}
            update_run(folder, record, status=FAILED, error=failure)
