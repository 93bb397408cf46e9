"""One run, a tab at a time."""

from __future__ import annotations

import json
import os
import re
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

from starlette.requests import Request
from starlette.responses import Response

from estimators.errors import WorkspaceError
from estimators.runs import files, index
from estimators.runs.index_query import Query
from estimators.runs.journal_tail import digest_of
from estimators.runs.parameters import parameters_of
from estimators.runs.record import FINAL, STATUSES
from estimators.runs.run import Run
from estimators.runs.supervision import current_record
from estimators.runtime.records import RunFolder
from estimators.ui import facts
from estimators.ui.charts import chart_names, metrics_of
from estimators.ui.rendering import render, run_of, window
from estimators.ui.run_files import image_type
from estimators.ui.sweep import sweep_of

Record = dict[str, Any]
FILES_A_PAGE, IMAGES_A_PAGE, LATEST_IMAGES, CHILDREN = 200, 48, 8, 20
LEAST_SHARE = 1.5


class Stage(NamedTuple):
    """`left` and `width` are percentages of the timeline."""

    status: str
    began: float
    seconds: float
    left: float
    width: float


def run(request: Request) -> Response:
    shown, tab = run_of(request), request.query_params.get("tab", "overview")
    if tab not in TABS:
        raise WorkspaceError(f"A run has no tab {tab!r}.", f"Its tabs are {', '.join(TABS)}.")
    record = current_record(shown._folder)
    return render(
        request,
        f"run_{tab}.html",
        id=shown.id,
        record=record,
        notes=digest_of(shown._folder),
        is_live=record["status"] not in FINAL,
        is_own=os.stat(shown.path).st_uid == os.getuid(),
        timeline=_timeline(record),
        tab=tab,
        tabs=list(TABS),
        **TABS[tab](request, shown, record),
    )


def _timeline(record: Record) -> list[Stage]:
    times = [(status, record["times"][status]) for status in STATUSES if status in record["times"]]
    ends = [*(began for _, began in times[1:]), time.time()]
    spans = [(name, began, max(0, end - began)) for (name, began), end in zip(times, ends, strict=True)]
    spans = [span for span in spans if span[0] not in FINAL]
    whole, stages, left = sum(seconds for *_, seconds in spans), [], 0.0
    for status, began, seconds in spans:
        width = LEAST_SHARE + (100 - LEAST_SHARE * len(spans)) * (seconds / whole if whole else 1 / len(spans))
        stages.append(Stage(status, began, seconds, round(left, 2), round(width, 2)))
        left += width
    return stages


def _overview(request: Request, run: Run, record: Record) -> dict[str, Any]:
    with metrics_of(run) as metrics:
        logged, writers = metrics.of_lowest_ranks(), sum(bool(each.curves) for each in metrics.by_rank().values())
        tables = {name: (list(rows), logged.counts[name]) for name, rows in logged.tables.items()}
        values = {name: value for name, value in logged.last_values().items() if name not in tables}
    images = {name: value for name, value in values.items() if _is_image(run, value)}
    sweep = sweep_of(request, run) if record["driver"] == "sweep" else None
    children = index.page(run.experiment.workspace.store, Query(limit=CHILDREN, parent=run.id))
    charted = sweep.leaders if sweep else [run]
    return {
        "sweep": sweep,
        "charted": [each.id for each in charted],
        "charts": chart_names(charted),
        "has_ranks": writers > 1 and not sweep,
        "values": {name: value for name, value in values.items() if name not in images},
        "images": dict(list(images.items())[:LATEST_IMAGES]),
        "tables": tables,
        "parameters": parameters_of(run._job),
        "setup": facts.setup(run._job, record),
        "children": children,
        **_logs(request, run, record),
    }


def _is_image(run: Run, value: Any) -> bool:
    return isinstance(value, str) and bool(image_type(value) and files.find_file(run._folder, (), value))


def _logs(request: Request, run: Run, record: Record) -> dict[str, Any]:
    """The log that opens first is the one that a failure quotes, else the build's while that lasts, else rank 0's."""
    found = {os.path.basename(name): path for name, path in files.list_logs(run._folder).items()}
    names = [name for name, path in found.items() if name.startswith("rank-") or os.path.getsize(path)]
    names.sort(key=lambda name: (not name.startswith("rank-"), [int(each) for each in re.findall(r"\d+", name)]))
    latest = os.path.basename(RunFolder(run._folder.path, record["attempt"]).log(0))
    quoted = re.findall(r"console/([\w.-]+\.log)", (record["error"] or {}).get("message", ""))
    first = next((name for name in (*quoted, latest, *names) if name in names), "")
    return {"logs": names, "first_log": first}


def _files(request: Request, run: Run, record: Record) -> dict[str, Any]:
    wanted = request.query_params.get("q", "")
    paths = {name: path for name, path in _kept(run).items() if wanted.casefold() in name.casefold()}
    shown, sizes = window(request, FILES_A_PAGE, len(paths)), {}
    for name in shown.of(list(paths)):
        with suppress(OSError):  # A running job may have removed it.
            sizes[name] = os.path.getsize(paths[name])
    return {"sizes": sizes, "window": shown, "wanted": wanted}


def _images(request: Request, run: Run, record: Record) -> dict[str, Any]:
    """Logged images, newest first and under their metric's name, and then the other image files."""
    with metrics_of(run) as metrics:
        points = [point for each in metrics.of_lowest_ranks().others.values() for point in each]
    points.sort(key=lambda point: -point[2])
    kept = {name: name for name in _kept(run) if image_type(name)}
    captions = {file: f"{name}, step {step}" for name, step, _, file in points if str(file) in kept}
    images = [*captions.items(), *((name, name) for name in kept if name not in captions)]
    shown = window(request, IMAGES_A_PAGE, len(images))
    return {"images": shown.of(images), "window": shown}


def _kept(run: Run) -> dict[str, str]:
    """Not an unfinished interactive run's outputs, which are still outside its folder."""
    return files.list_files(run._folder, run._kept_folders())


def _configuration(request: Request, run: Run, record: Record) -> dict[str, Any]:
    job = run._job
    return {
        "parameters": parameters_of(job),
        "setup": facts.setup(job, record),
        "places": {"source": record["source_directory"], "run folder": run.path, **(record.get("ran_in") or {})},
        "job": job and json.dumps(_without_blanks(job.to_dict()), indent=2, ensure_ascii=False),
    }


def _without_blanks(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_blanks(item) for key, item in value.items() if item not in (None, [], {})}
    return list(map(_without_blanks, value)) if isinstance(value, list) else value


def _lock(request: Request, run: Run, record: Record) -> dict[str, Any]:
    return {"packages": facts.packages(run)}


TABS: dict[str, Callable[[Request, Run, Record], dict[str, Any]]] = {
    "overview": _overview,
    "logs": _logs,
    "images": _images,
    "files": _files,
    "configuration": _configuration,
    "lock": _lock,
}
