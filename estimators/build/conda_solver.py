"""The conda half of a solve."""

from __future__ import annotations

from collections.abc import Sequence

from estimators.build.conda import Conda, UnsolvableError
from estimators.build.lock import CUDA_PACKAGE, CondaFile, Lock
from estimators.build.problem import Problem
from estimators.build.steps import say, step
from estimators.config.packages import Package, conda_package, normalise
from estimators.errors import BuildError

NEWEST_CUDA = "12.9"


class CondaSolver:
    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._conda = Conda(problem.settings, problem.packages.channels, problem.packages.conda)
        named = [conda_package(text) for text in problem.packages.conda]
        implied = [name for name in ("python", "pip") if all(package.name != name for package in named)]
        self._wanted = [*named, *map(conda_package, implied)]

    def solve(self) -> list[CondaFile]:
        with step(f"Solving conda packages: {', '.join(package.text for package in self._wanted)}"):
            limits = [f"{limit.name} {limit.versions}" for limit in self._problem.entry_constraints]
            try:
                return self._dated(limits)
            except UnsolvableError:
                if not limits or not self._has_another_python(self._problem.base):
                    raise
                say("  the entry's constraints do not fit this Python; solving without them")
                return self._dated([])

    def _has_another_python(self, base: Lock | None) -> bool:
        pythons = (package for package in self._wanted if package.name == "python")
        return base is not None and not all(python.allows(f"=={base.python_version}.*") for python in pythons)

    def _dated(self, limits: list[str]) -> list[CondaFile]:
        problem = self._problem
        if not problem.packages.as_of or all(map(problem.is_foundation, self._wanted)):
            return self._holding_the_lock(limits)
        foundation = [package for package in self._wanted if problem.is_foundation(package)]
        pins = [package for package in self._wanted if package.is_pinned and package not in foundation]
        try:
            return self._holding_the_lock([*limits, *self._ceilings(foundation, limits)])
        except UnsolvableError:
            if not pins:
                raise
            say("  the pinned packages need newer ones than as_of allows; exempting those")
            return self._holding_the_lock([*limits, *self._ceilings([*foundation, *pins], limits)])

    def _ceilings(self, undated: Sequence[Package], limits: Sequence[str]) -> list[str]:
        """Limits for all but the `undated` packages and what they need."""
        problem, date = self._problem, str(self._problem.packages.as_of)
        files = [*(problem.base.conda if problem.base else ()), *self._solve(undated, limits)]
        exempt = {normalise(file.name) for file in files} | {each.name for each in problem.wanted if each.is_pinned}
        dated = [package for package in self._wanted if package not in undated]
        ceilings = self._conda.ceilings([each.text for each in dated], problem.platform, date, exempt) if dated else {}
        for package in dated:
            if package.name not in exempt | set(map(normalise, ceilings)):
                raise BuildError(
                    f"The conda channels have no {package.name} from before as_of={date}.",
                    "Pin its version, move it to pip_packages, or give a later date.",
                )
        return [f"{name} <={top}" for name, top in ceilings.items() if not CUDA_PACKAGE.fullmatch(name)]

    def _holding_the_lock(self, limits: Sequence[str]) -> list[CondaFile]:
        if base := self._problem.base:
            pins = (Package("{} =={} {}".format(*f.parts), normalise(f.name), f"=={f.version}") for f in base.conda)
            try:
                return self._solve(self._wanted, [*limits, *(pin.text for pin in self._problem.yielding(pins))])
            except UnsolvableError:
                say("  the entry's locked conda packages do not fit these; solving afresh")
        return self._solve(self._wanted, limits)

    def _solve(self, packages: Sequence[Package], limits: Sequence[str]) -> list[CondaFile]:
        problem = self._problem
        cuda = ((problem.entry and problem.entry.gpu.cuda) or NEWEST_CUDA) if problem.packages.gpu else None
        return self._conda.solve([each.text for each in packages], problem.platform, constraints=limits, cuda=cuda)
