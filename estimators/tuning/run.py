"""A sweep as its client sees it."""

from __future__ import annotations

import json
import os
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from estimators.errors import WorkspaceError, warn
from estimators.runs.record import CANCELED, FAILED, FINAL, read_job, read_run
from estimators.runs.run import Run
from estimators.runs.supervision import current_record
from estimators.runtime.values import no_effect
from estimators.store import kinds
from estimators.tuning.curves import MetricReader
from estimators.tuning.records import DRIVER, Definition, Trial, beside, read_definition, read_trials
from estimators.tuning.reports import missing_metric

if TYPE_CHECKING:
    from estimators.config.environment import Environment
    from estimators.runs.workspace import Experiment
    from estimators.tuning.config import HyperDriveConfig


class HyperDriveRun(Run):
    """A run whose children are its trials. `workspace.get_run(id)` gives it again, in any process."""

    DELIM = "#"
    RUN_TYPE = "hyperdrive"

    def __init__(
        self, experiment: Experiment, run_id: str, hyperdrive_config: HyperDriveConfig | None = None, **kwargs: Any
    ) -> None:
        super().__init__(experiment, run_id)
        if (record := read_run(self._folder))["driver"] != DRIVER:
            hint = f"Its parent is {record['parent']}." if record["parent"] else "Open it with workspace.get_run(id)."
            raise WorkspaceError(f"Run {self.id} is not a sweep.", hint)
        self._config = hyperdrive_config

    @property
    def type(self) -> str:
        return self.RUN_TYPE

    @property
    def hyperdrive_config(self) -> HyperDriveConfig | None:
        """None except in the process that submitted it. `get_details()["sweep"]` has the definition."""
        return self._config

    @property
    def primary_metric(self) -> str:
        return self._definition.metric

    @property
    def maximize(self) -> bool:
        return self._definition.maximize

    def get_trials(self, include_resume_from_runs: bool = False) -> Sequence[Trial]:
        """Best first, and then those with no value of the primary metric."""
        self.get_status()
        sweeps = self._definition.earlier if include_resume_from_runs else ()
        earlier = [self._as_it_is(trial) for each in sweeps for trial in read_trials(beside(self._folder, each))]
        own = [trial if trial.has_ended else self._as_it_is(trial) for trial in read_trials(self._folder)]
        present = [trial for trial in (*own, *earlier) if os.path.isdir(beside(self._folder, trial.id).path)]
        sign = -1 if self.maximize else 1
        return sorted(present, key=lambda trial: (trial.best is None, sign * (trial.best or 0)))

    def get_best_run_by_primary_metric(
        self, include_failed: bool = True, include_canceled: bool = True, include_resume_from_runs: bool = True
    ) -> Run | None:
        """The trial that has logged the best value so far. With none, a warning says why."""
        trials = self.get_trials(include_resume_from_runs)
        scored = [trial for trial in trials if trial.best is not None]
        wanted = {FAILED: include_failed, CANCELED: include_canceled}
        if best := next((trial for trial in scored if wanted.get(trial.status, True)), None):
            return self._experiment.workspace.get_run(best.id)
        why = missing_metric(self.primary_metric, [beside(self._folder, trial.id) for trial in trials])
        if scored:
            why = f"Every trial that logged {self.primary_metric!r} failed or was canceled."
        record = read_run(self._folder)
        if record["status"] not in FINAL:
            why = f"The sweep is still running: call wait_for_completion() first. {why if record.get('notice') else ''}"
        elif record["error"]:
            why = record["error"]["message"]
        warn(f"{self.id} has no best run. {why}".rstrip())
        return None

    def get_children_sorted_by_primary_metric(
        self, top: int = 0, reverse: bool = False, discard_no_metric: bool = False
    ) -> Sequence[dict[str, Any]]:
        """`reverse` puts the worst first. Trials with no value come last either way. A `top` of 0 is all."""
        top = kinds.whole_number(0).check(top, "top")
        trials = self.get_trials()
        scored = [trial for trial in trials if trial.best is not None]
        ordered = [*(reversed(scored) if reverse else scored), *(() if discard_no_metric else trials[len(scored) :])]
        return [
            {
                "run_id": trial.id,
                "hyperparameters": json.dumps(trial.hyperparameters),
                "best_primary_metric": trial.best,
                "status": trial.status,
            }
            for trial in ordered[: top or None]
        ]

    def get_hyperparameters(self) -> dict[str, str]:
        """Each trial's, as JSON text, by its id."""
        return {trial.id: json.dumps(trial.hyperparameters) for trial in self._in_order()}

    def get_metrics(
        self,
        name: str | None = None,
        recursive: bool = False,
        run_type: str | None = None,
        populate: bool = False,
        *,
        rank: int | None = None,
    ) -> dict[str, Any]:
        """Each trial's metrics, by its id. `get_series()` has the sweep's own."""
        no_effect(run_type=run_type)
        return {trial.id: Run(self._experiment, trial.id).get_metrics(name, rank=rank) for trial in self._in_order()}

    def get_details(self) -> dict[str, Any]:
        return super().get_details() | {"sweep": self._definition._asdict()}

    def get_environment(self) -> Environment:
        from estimators.runs.details import environment_of

        return environment_of(read_job(self._folder), self.id, self.get_details()["sourceDirectory"])

    def get_diagnostics(self) -> str:
        """The path of the sweep's log."""
        return self._folder.log(0)

    @classmethod
    def get_docs_url(cls) -> str:
        return "docs/sweeps.md"

    def rerun(self) -> HyperDriveRun:
        """The whole sweep again, with the same snapshot, lock and seed."""
        from estimators.store.settings import load_settings
        from estimators.tuning.submission import submit, template_of

        store = self._experiment.workspace.store
        template = template_of(self._folder)._replace(fields={"rerun_of": self.id})
        return submit(self._experiment, template, self._definition, load_settings(store.path))

    def __repr__(self) -> str:
        return f"HyperDrive{super().__repr__()}"

    @cached_property
    def _definition(self) -> Definition:
        return read_definition(self._folder)

    def _in_order(self) -> Sequence[Trial]:
        return sorted(self.get_trials(), key=lambda trial: trial.number)

    def _as_it_is(self, trial: Trial) -> Trial:
        folder = beside(self._folder, trial.id)
        try:
            status = current_record(folder)["status"]
        except (WorkspaceError, OSError):
            status = trial.status
        return trial._replace(
            status=status, best=MetricReader(folder, self.primary_metric, self.maximize).refresh().best
        )
