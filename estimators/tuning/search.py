"""What proposes a sweep's trials, and turns each into a job."""

from __future__ import annotations

import json
import math
import shlex
from collections.abc import Iterator, Mapping, Sequence
from importlib import import_module
from itertools import islice
from typing import Any, NamedTuple, Protocol

from estimators.config.arguments import SCRIPT_PARAMETERS
from estimators.job import Binding, Job, Place
from estimators.planning.arguments import RESUME_VARIABLE, with_resume_argument
from estimators.runtime.records import RunFolder
from estimators.tuning.records import Definition, Trial, beside
from estimators.tuning.sampling import BayesianParameterSampling, GridParameterSampling, flag_of, variable_of
from estimators.tuning.space import Point, Space

# Each module has `open_search(folder, definition)`.
SEARCHES = {"sampling": __name__, "determined": "estimators.legacy.determined.search"}
BAYESIAN_DRAWS, RANDOM_DRAWS = 3, 200


class Proposal(NamedTuple):
    hyperparameters: Point
    notes: Mapping[str, Any] = {}


class Search(Protocol):
    """It keeps no state of its own, so a new supervisor carries on from the trials alone."""

    def propose(self, trials: Sequence[Trial], earlier: Sequence[Trial]) -> Proposal | None:
        """None when there is nothing to start until another trial ends."""

    def job_for(self, job: Job, trial: Trial) -> Job: ...


def find_search(folder: RunFolder, definition: Definition) -> Search:
    search: Search = import_module(SEARCHES[definition.search]).open_search(folder, definition)
    return search


class Sampling:
    """First the runs that are resumed, and then new points."""

    def __init__(self, folder: RunFolder, definition: Definition) -> None:
        self._folder, self._options, self._sign = folder, definition.options, 1 if definition.maximize else -1
        self._space = Space(self._options["parameter_space"])

    def propose(self, trials: Sequence[Trial], earlier: Sequence[Trial]) -> Proposal | None:
        if len(trials) < len(self._options["resumed"]):
            resumed = self._options["resumed"][len(trials)]
            return Proposal(resumed["hyperparameters"], {"resumes": resumed["id"]} if resumed["id"] else {})
        known = [*(trial for trial in earlier if trial.is_finished), *trials]
        tried = {_key(trial.hyperparameters) for trial in known}
        seed = (self._options["seed"] * 1_000_003 + len(earlier) + len(trials)) % 2**32
        return next((Proposal(point) for point in self._candidates(seed, known) if _key(point) not in tried), None)

    def job_for(self, job: Job, trial: Trial) -> Job:
        values = trial.hyperparameters
        words = [str(word) for word in SCRIPT_PARAMETERS.convert({flag_of(name): values[name] for name in values})]
        variables = {variable_of(name): _text(value) for name, value in values.items()}
        job = with_arguments(job._replace(variables={**job.variables, **variables}), words)
        outputs = beside(self._folder, trial.notes["resumes"]).file("outputs") if trial.notes else None
        return _resuming(job, outputs) if outputs else job

    def _candidates(self, seed: int, known: Sequence[Trial]) -> Iterator[Point]:
        if self._options["name"] == BayesianParameterSampling.SAMPLING_NAME:
            yield from islice(self._space.promising(seed, self._scores(known)), BAYESIAN_DRAWS)
        if self._options["name"] != GridParameterSampling.SAMPLING_NAME:
            yield from islice(self._space.at_random(seed), RANDOM_DRAWS)
        # Where draws keep hitting points that were tried, this finds the last few.
        yield from self._space.grid(at_most=len(known) + 1)

    def _scores(self, known: Sequence[Trial]) -> list[tuple[Point, float | None]]:
        """A trial that ended with no value counts as the worst, so that the search leaves what fails."""
        return [(trial.hyperparameters, _score(trial.best, self._sign) if trial.has_ended else None) for trial in known]


open_search = Sampling


def with_arguments(job: Job, words: Sequence[str]) -> Job:
    """A command that names the sweep's variables has put the values where it wants them."""
    roles = []
    for role in job.roles:
        if role.shell_text is None:
            role = role._replace(arguments=[*role.arguments, *words])
        elif variable_of("") not in role.shell_text:
            role = role._replace(shell_text=f"{role.shell_text.rstrip()} {shlex.join(words)}")
        roles.append(role)
    return job._replace(roles=roles)


def _resuming(job: Job, outputs: str) -> Job:
    """The trial's own checkpoint takes the place of the estimator's `resume_from`, if it has one."""
    data = [binding for binding in job.data if binding.variable != RESUME_VARIABLE]
    has_argument = len(data) < len(job.data)
    roles = job.roles if has_argument else [with_resume_argument(role) for role in job.roles]
    return with_checkpoint(job._replace(roles=roles, data=data), outputs)


def with_checkpoint(job: Job, outputs: str) -> Job:
    """Give the job a copy of an earlier run's outputs, which it then cannot spoil."""
    return job._replace(data=[*job.data, Binding(RESUME_VARIABLE, [Place(outputs)], "download")])


def _score(best: float | None, sign: int) -> float:
    return -math.inf if best is None else best * sign


def _text(value: Any) -> str:
    if isinstance(value, list):
        return " ".join(map(_text, value))
    return "" if value is None else str(value)


def _key(point: Point) -> str:
    return json.dumps({flag_of(name): value for name, value in point.items()}, sort_keys=True)
