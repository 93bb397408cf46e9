"""The list of runs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from starlette.requests import Request
from starlette.responses import Response

from estimators.errors import ConfigurationError
from estimators.runs import index
from estimators.runs.index_query import Query
from estimators.runs.record import STATUSES
from estimators.ui.rendering import render, window, workspace_of

PAGE_SIZE, METRIC_COLUMNS = 50, 4


def runs(request: Request) -> Response:
    workspace, given = workspace_of(request), request.query_params
    experiment, status, parent = (given.get(name) or None for name in ("experiment", "status", "parent"))
    offset = window(request, PAGE_SIZE, 10**12).start
    query = Query(given.get("q", ""), given.get("sort") or "-created", PAGE_SIZE, offset, experiment, status, parent)
    mistake = None
    try:
        names = query.names()
        found = index.page(workspace.store, query)
    except ConfigurationError as error:
        names, mistake = [], error
        found = index.page(workspace.store, query._replace(text=""))._replace(runs=[], total=0, statuses={})
    shown = window(request, PAGE_SIZE, found.total)
    if found.total and shown.start != offset:
        found = index.page(workspace.store, query._replace(offset=shown.start))
    return render(
        request,
        "runs.html",
        400 if mistake else 200,
        query=query,
        mistake=mistake,
        found=found,
        window=shown,
        statuses=[each for each in STATUSES if each in found.statuses or each == status],
        columns=_columns(found.runs, names),
        labels=_labels(found.runs),
    )


def _labels(runs: Sequence[index.Summary]) -> dict[str, dict[str, str | None]]:
    """Each run's parameters and tags. Those that vary within its experiment come first, since few fit."""
    labels = {run.id: run.labels for run in runs}
    seen = {(run.experiment, *label) for run in runs for label in labels[run.id].items()}
    values = Counter((experiment, name) for experiment, name, _ in seen)
    return {
        run.id: dict(sorted(labels[run.id].items(), key=lambda label: values[run.experiment, label[0]] == 1))
        for run in runs
    }


def _columns(runs: Sequence[index.Summary], asked_for: Sequence[str]) -> list[str]:
    """What the search names, and the numbers that most of these runs have, in an order that sorting does not move."""
    numbers = Counter(name for run in runs for name, value in run.metrics.items() if isinstance(value, int | float))
    common = sorted(numbers, key=lambda name: (-numbers[name], name))
    return sorted(list(dict.fromkeys([*asked_for, *common]))[: max(METRIC_COLUMNS, len(asked_for))])
