"""A sweep's trials as its supervisor knows them. Each change is written down before it is acted on."""

from __future__ import annotations

import json
import os
import time
from contextlib import suppress
from pathlib import Path

from estimators.errors import WorkspaceError
from estimators.runs.record import CANCEL_FILE, CANCELED, COMPLETED, FINAL, utc_text
from estimators.runs.supervision import current_record
from estimators.runtime.records import RunFolder
from estimators.runtime.run import Run
from estimators.tuning import policies
from estimators.tuning.curves import Curve, MetricReader
from estimators.tuning.records import Definition, Trial, beside, read_trials, write_trial
from estimators.tuning.search import Proposal

# A higher rank's reports stand for the trial only when the lower ranks have had this long to send theirs.
RANK_PATIENCE_SECONDS = 5


class Ledger:
    def __init__(self, folder: RunFolder, definition: Definition) -> None:
        self._folder, self._definition = folder, definition
        self._policy = policies.from_json(definition.policy)
        self._readers: dict[str, MetricReader] = {}
        self._first_heard: dict[str, float] = {}
        self._judged_on: object = None
        self._own = Run(folder, 0)
        self.trials = read_trials(folder)
        earlier = [trial for sweep in definition.earlier for trial in read_trials(beside(folder, sweep))]
        # They may have been ranked by another metric.
        self.earlier = [trial._replace(best=self._reader(trial).best) for trial in earlier]

    @property
    def active(self) -> list[Trial]:
        return [trial for trial in self.trials if not trial.has_ended]

    def say(self, text: str) -> None:
        with suppress(OSError), open(self._folder.log(0), "a", encoding="utf-8", errors="backslashreplace") as log:
            print(f"{str(utc_text(time.time()))[:19]}Z {text}", file=log)

    def add(self, proposal: Proposal) -> Trial:
        number = len(self.trials)
        trial = Trial(number, f"{self._folder.id}_{number}", proposal.hyperparameters, notes=proposal.notes)
        write_trial(self._folder, trial)
        self.trials.append(trial)
        self.say(f"{trial.id} starts with {json.dumps(trial.hyperparameters)}")
        return trial

    def look(self) -> list[Trial]:
        """Return the trials that have just ended. Looking at one replaces its supervisor, if that has died."""
        ended = []
        for trial in self.active:
            folder = beside(self._folder, trial.id)
            try:
                status = current_record(folder)["status"]
            except (WorkspaceError, OSError):
                status = trial.status if os.path.exists(folder.file("run.json")) else CANCELED
            if status in FINAL:
                ended.append(self.end(trial, status))
            else:
                self.trials[trial.number] = trial._replace(status=status)
        return ended

    def end(self, trial: Trial, status: str) -> Trial:
        self._readers.pop(trial.id, None)  # A remote target may have replaced the journals when it collected them.
        best, before = self._reader(trial).best, self._best()
        trial = trial._replace(status=status, best=best, stopped_by=trial.stopped_by if status != COMPLETED else None)
        self._record(trial)
        score = "" if best is None else f", best {self._definition.metric} {best}"
        self.say(f"{trial.id} {status}{score}")
        if (overall := self._best()) != before:
            self._own.log(f"best {self._definition.metric}", overall, step=trial.number)
        return trial

    def apply_policy(self) -> None:
        if isinstance(self._policy, policies.NoTerminationPolicy):
            return
        running = {trial.id: self._live_curve(trial) for trial in self.active}
        state = [(run_id, id(curve), len(curve)) for run_id, curve in running.items() if curve]
        if state == self._judged_on:
            return
        self._judged_on = state
        ended = [self._reader(trial).curve for trial in (*self.earlier, *self.trials) if trial.id not in running]
        for trial in self.active:
            others = [curve for run_id, curve in running.items() if run_id != trial.id]
            if not trial.stopped_by and (interval := self._policy.stops_at(running[trial.id], others, ended)):
                reason = f"{type(self._policy).__name__} at interval {interval}"
                self._record(trial._replace(stopped_by=reason))
                self.say(f"{trial.id} is stopped by {reason}")
                with suppress(OSError):
                    Run(beside(self._folder, trial.id)).tag("stopped_by", reason)
                self.cancel(trial)

    def cancel(self, trial: Trial) -> None:
        with suppress(FileNotFoundError):
            Path(beside(self._folder, trial.id).file(CANCEL_FILE)).touch()

    def cancel_all(self) -> None:
        for trial in self.active:
            self.cancel(trial)

    def _record(self, trial: Trial) -> None:
        write_trial(self._folder, trial)
        self.trials[trial.number] = trial

    def _best(self) -> float | None:
        values = [trial.best for trial in self.trials if trial.best is not None]
        return (max if self._definition.maximize else min)(values, default=None)

    def _reader(self, trial: Trial) -> MetricReader:
        if trial.id not in self._readers:
            reader = MetricReader(beside(self._folder, trial.id), self._definition.metric, self._definition.maximize)
            self._readers[trial.id] = reader.refresh()
        return self._readers[trial.id]

    def _live_curve(self, trial: Trial) -> Curve:
        reader = self._reader(trial).refresh()
        if not reader.curve or reader.writer == 0:
            return reader.curve
        waited = time.monotonic() - self._first_heard.setdefault(trial.id, time.monotonic())
        return reader.curve if waited >= RANK_PATIENCE_SECONDS else Curve()
