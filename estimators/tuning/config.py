"""A sweep before it is submitted."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Mapping
from enum import Enum
from typing import TYPE_CHECKING, Any, cast

from estimators.errors import ConfigurationError, UnsupportedError, warn
from estimators.runtime.run import RUN_ID
from estimators.runtime.values import no_effect
from estimators.script_run_config import ScriptRunConfig
from estimators.store import kinds
from estimators.tuning import resuming
from estimators.tuning.expressions import POSITIVE
from estimators.tuning.policies import POLICIES, EarlyTerminationPolicy, NoTerminationPolicy
from estimators.tuning.records import Definition
from estimators.tuning.run import HyperDriveRun
from estimators.tuning.sampling import GridParameterSampling, HyperParameterSampling

if TYPE_CHECKING:
    from estimators.planning.plan import Plan
    from estimators.runs.workspace import Experiment, Workspace


class PrimaryMetricGoal(Enum):
    MAXIMIZE = "MAXIMIZE"
    MINIMIZE = "MINIMIZE"


GOAL = kinds.one_of("MAXIMIZE", "MINIMIZE")


class HyperDriveConfig:
    """Runs an estimator or a ScriptRunConfig many times, with sampled values after its own arguments."""

    def __init__(
        self,
        hyperparameter_sampling: HyperParameterSampling,
        primary_metric_name: str,
        primary_metric_goal: PrimaryMetricGoal | str,
        max_total_runs: int,
        max_concurrent_runs: int | None = None,
        max_duration_minutes: float | None = 10080,
        policy: EarlyTerminationPolicy | None = None,
        estimator: Any = None,
        run_config: ScriptRunConfig | None = None,
        resume_from: Any = None,
        resume_child_runs: Any = None,
        pipeline: object = None,
        debug_flag: object = None,
        custom_run_id: str | None = None,
    ) -> None:
        if pipeline is not None:
            raise UnsupportedError("A sweep over a pipeline is not supported.", "Give estimator or run_config.")
        if (estimator is None) == (run_config is None):
            raise ConfigurationError("A sweep needs estimator or run_config.", "Give exactly one of them.")
        self._estimator, self._run_config = estimator, run_config
        if not isinstance(self._trial, ScriptRunConfig):
            parameter, given = ("estimator", estimator) if run_config is None else ("run_config", run_config)
            hint = "Give an estimator or a ScriptRunConfig."
            raise ConfigurationError(f"{parameter} cannot be a {type(given).__name__}.", hint)
        if not getattr(hyperparameter_sampling, "SAMPLING_NAME", ""):
            hint = "Give RandomParameterSampling(...), GridParameterSampling(...) or BayesianParameterSampling(...)."
            raise ConfigurationError(f"hyperparameter_sampling cannot be {hyperparameter_sampling!r}.", hint)
        if policy is not None and not isinstance(policy, POLICIES):
            hint = "Give BanditPolicy(...), MedianStoppingPolicy(...), TruncationSelectionPolicy(...) or None."
            raise ConfigurationError(f"policy cannot be {policy!r}.", hint)
        if custom_run_id is not None and not (isinstance(custom_run_id, str) and re.fullmatch(RUN_ID, custom_run_id)):
            raise ConfigurationError(f"custom_run_id cannot be {custom_run_id!r}.", "Use letters, digits, - and _.")
        no_effect(debug_flag=debug_flag)
        goal = GOAL.check(getattr(primary_metric_goal, "value", primary_metric_goal), "primary_metric_goal")
        self._definition = Definition(
            search="sampling",
            options=hyperparameter_sampling.to_json(),
            metric=kinds.TEXT.check(primary_metric_name, "primary_metric_name"),
            maximize=goal == "MAXIMIZE",
            max_total_runs=kinds.COUNT.check(max_total_runs, "max_total_runs"),
            max_concurrent_runs=kinds.COUNT.or_none().check(max_concurrent_runs, "max_concurrent_runs"),
            max_duration_minutes=POSITIVE.or_none().check(max_duration_minutes, "max_duration_minutes"),
            policy=(policy or NoTerminationPolicy()).to_json(),
        )
        self._run_id = custom_run_id
        self._earlier = resuming.runs_in(resume_from, "resume_from")
        self._resumed = resuming.runs_in(resume_child_runs, "resume_child_runs")
        if len(self._resumed) > max_total_runs:
            message = f"resume_child_runs has {len(self._resumed)} runs, and max_total_runs is {max_total_runs}."
            raise ConfigurationError(message, "Raise max_total_runs: resumed runs count towards it.")
        if self._is_grid and not self._earlier:
            size = math.prod(len(options) for _, (options,) in self._definition.options["parameter_space"].values())
            if size > max_total_runs:
                warn(f"The grid has {size} points, and max_total_runs stops it after the first {max_total_runs}.")

    @property
    def estimator(self) -> Any:
        return self._estimator

    @property
    def run_config(self) -> ScriptRunConfig | None:
        return self._run_config

    @property
    def pipeline(self) -> None:
        return None

    @property
    def source_directory(self) -> str | os.PathLike[str]:
        return self._trial.source_directory

    def plan(self) -> Plan:
        """The plan that every trial shares, without its sampled arguments."""
        return self._trial.plan()

    def submit(
        self,
        experiment: Experiment | str | None = None,
        *,
        workspace: Workspace | None = None,
        tags: Mapping[str, Any] | None = None,
    ) -> HyperDriveRun:
        """Snapshot the source and return at once. The sweep goes on whether or not this process does."""
        return self._submit(experiment, workspace, tags, parent=None)

    def _submit(
        self,
        experiment: Experiment | str | None,
        workspace: Workspace | None,
        tags: Mapping[str, Any] | None,
        parent: str | None,
    ) -> HyperDriveRun:
        from estimators.tuning.space import require_optuna
        from estimators.tuning.submission import submit

        if not self._is_grid:
            require_optuna()
        experiment, submission, settings = self._trial._submission(experiment, workspace, tags, parent)
        store, options = experiment.workspace.store, dict(self._definition.options)
        options["seed"] = options.pop("properties", {}).get("seed", int.from_bytes(os.urandom(4), "big"))
        options["resumed"] = resuming.resumed_trials(self._resumed, store)
        definition = self._definition._replace(options=options, earlier=resuming.earlier_sweeps(self._earlier, store))
        run = submit(experiment, submission._replace(run_id=self._run_id), definition, settings)
        run._config = self
        return run

    @property
    def _trial(self) -> ScriptRunConfig:
        given = self._estimator if self._run_config is None else self._run_config
        return cast(ScriptRunConfig, getattr(given, "script_run_config", given))

    @property
    def _is_grid(self) -> bool:
        return bool(self._definition.options["name"] == GridParameterSampling.SAMPLING_NAME)


# Its name in the first releases of SDK v1.
HyperDriveRunConfig = HyperDriveConfig
