"""Solve a specification on top of an entry's lock.

The lock is held as it is wherever the user's packages allow. If they cannot be met that way, all is
solved afresh under the entry's constraints. A user's pin beats both.
"""

from __future__ import annotations

from estimators.build.compiled import recipes_for
from estimators.build.lock import Lock
from estimators.build.pip_solver import solve_pip
from estimators.build.problem import Problem


def solve(problem: Problem) -> Lock:
    base, entry = problem.base, problem.entry
    if base and set(problem.packages.conda) == set(problem.entry_conda):
        lock = Lock(problem.platform, base.conda)
    else:
        from estimators.build.conda_solver import CondaSolver

        lock = Lock(problem.platform, CondaSolver(problem).solve())
    lock = lock._replace(pip=sorted(solve_pip(problem, lock), key=lambda package: package.name))
    return lock._replace(compiled=recipes_for(lock, entry), links=entry.links if entry else {})
