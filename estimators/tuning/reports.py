"""Why a sweep has no best run."""

from __future__ import annotations

from collections.abc import Iterable

from estimators.errors import nearest_hint
from estimators.runtime.records import RunFolder
from estimators.runtime.run import Run

MOST_NAMES = 20


def missing_metric(metric: str, trials: Iterable[RunFolder]) -> str:
    names = sorted({name for folder in trials for name in Run(folder).get_last_metrics()})
    opening = f"No trial has logged the primary metric {metric!r}"
    if metric in names:
        return f"{opening} as a number other than NaN."
    if not names:
        return f"{opening}, or any other. In the script, call Run.get_context().log({metric!r}, value)."
    same = [name for name in names if name.lower() == metric.lower()]
    hint = f"Did you mean {same[0]!r}?" if same else nearest_hint(metric, names, "Name one of them.")
    listed = ", ".join(map(repr, names[:MOST_NAMES])) + (", ..." if len(names) > MOST_NAMES else "")
    return f"{opening}. The names that were logged: {listed}. {hint}"
