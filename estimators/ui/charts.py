"""The points that the page draws. The server thins them, so a chart costs the browser the same at any length."""

from __future__ import annotations

import math
import threading
from array import array
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from estimators.runs.curves import Curve, Metrics, smoothed, thinned
from estimators.runs.export import csv_pieces
from estimators.runs.journal_tail import digest_of
from estimators.runs.record import QUEUED, RUNNING, read_run
from estimators.runs.run import Run
from estimators.runtime.records import CLIENT, RunFolder
from estimators.ui.rendering import MOST_COMPARED, as_json, number, runs_of

BUCKETS = 500


@lru_cache(maxsize=MOST_COMPARED + 12)
def _remembered(path: str) -> tuple[Metrics, threading.Lock]:
    return Metrics(RunFolder(path)), threading.Lock()


@contextmanager
def metrics_of(run: Run) -> Iterator[Metrics]:
    """For one request at a time, since reading makes them grow."""
    metrics, lock = _remembered(str(run.path))
    with lock:
        yield metrics


def chart_names(runs: Sequence[Run]) -> list[str]:
    """The metrics that are a curve in any of the runs."""
    names: dict[str, None] = {}
    for run in runs:
        with metrics_of(run) as metrics:
            curves = metrics.of_lowest_ranks().curves
            names |= {name: None for name, curve in curves.items() if len(curve.values) > 1}
    return list(names)


def curve(request: Request) -> Response:
    """One metric: a line for each run, or with `ranks` for each rank. `place` picks a line's colour."""
    name, by_rank, lines = request.query_params.get("name", ""), request.query_params.get("ranks"), []
    for place, run in enumerate(runs_of(request)):
        times = read_run(run._folder)["times"]
        with metrics_of(run) as metrics:
            logged = metrics.by_rank()
            ranks = [(rank, each.curves[name]) for rank, each in logged.items() if name in each.curves]
            for rank, points in ranks if by_rank else ranks[:1]:
                if by_rank:
                    label, colour = CLIENT if rank == CLIENT else f"rank {rank}", list(logged).index(rank)
                else:
                    label, colour = digest_of(run._folder).display_name, place
                line = _line(request, points, times.get(RUNNING, times[QUEUED]))
                lines.append({"label": label, "place": colour, **line})
    return as_json(lines)


def _line(request: Request, curve: Curve, started: float) -> dict[str, Any]:
    by_time, weight = request.query_params.get("x") == "time", number(request, "smooth", 0, 0, 0.999)
    xs = array("d", (time - started for time in curve.times)) if by_time else curve.steps
    values = smoothed(curve.values, weight) if weight else curve.values
    x, y = thinned(xs, values, BUCKETS, number(request, "from", -math.inf), number(request, "to", math.inf))
    gaps = 0 if math.isfinite(sum(curve.values)) else len(values) - sum(map(math.isfinite, curve.values))
    finite = [value if math.isfinite(value) else None for value in y]
    return {"x": x, "y": finite, "last": f"{curve.values[-1]:.5g}", "gaps": gaps}


def csv(request: Request) -> Response:
    headers = {"Content-Disposition": 'attachment; filename="metrics.csv"'}
    return StreamingResponse(csv_pieces(runs_of(request)), media_type="text/csv", headers=headers)
