"""What a sweep takes over from earlier ones."""

from __future__ import annotations

import os
from typing import Any

from estimators.errors import ConfigurationError
from estimators.runs.record import FINAL, read_run
from estimators.runs.run import Run
from estimators.runtime.records import RunFolder
from estimators.store.folders import Store
from estimators.tuning.records import DRIVER, beside, read_definition, read_trials


def runs_in(given: Any, parameter: str) -> list[Run]:
    if given is None:
        return []
    runs = list(given) if hasattr(given, "__iter__") else [given]
    if not all(isinstance(run, Run) for run in runs):
        hint = "Give a run or a list of runs, such as workspace.get_run(id)."
        raise ConfigurationError(f"{parameter} cannot be {given!r}.", hint)
    return list({run.id: run for run in runs}.values())


def earlier_sweeps(runs: list[Run], store: Store) -> list[str]:
    """The sweeps' ids, and those of the sweeps that they carried on."""
    ids: list[str] = []
    for run in runs:
        folder = _ended(run, "resume_from", store)
        if read_run(folder)["driver"] != DRIVER:
            raise ConfigurationError(f"resume_from: {run.id} is not a sweep.", "Put trials in resume_child_runs.")
        ids += [*read_definition(folder).earlier, run.id]
    return list(dict.fromkeys(ids))


def resumed_trials(runs: list[Run], store: Store) -> list[dict[str, Any]]:
    found = []
    for run in runs:
        folder = _ended(run, "resume_child_runs", store)
        siblings = read_trials(beside(folder, read_run(folder)["parent"] or run.id))
        trial = next((each for each in siblings if each.id == run.id), None)
        if trial is None:
            raise ConfigurationError(f"resume_child_runs: {run.id} is no sweep's trial.", "Put sweeps in resume_from.")
        has_checkpoint = any(files for _, _, files in os.walk(folder.file("outputs")))
        found.append({"id": run.id if has_checkpoint else None, "hyperparameters": trial.hyperparameters})
    return found


def _ended(run: Run, parameter: str, store: Store) -> RunFolder:
    if run.path.parent != store.runs:
        raise ConfigurationError(f"{parameter}: {run.id} is in another workspace.", "Submit the sweep to that one.")
    if run.get_status() not in FINAL:
        raise ConfigurationError(f"{parameter}: {run.id} has not ended.", "Wait for it, or cancel it.")
    return RunFolder(str(run.path))
