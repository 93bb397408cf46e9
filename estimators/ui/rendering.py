"""What every view shares: its parameters in, and escaped HTML or JSON out."""

from __future__ import annotations

import json
import math
import os
import re
import time
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeVar
from urllib.parse import quote, urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response

from estimators.errors import ConfigurationError
from estimators.runs import wording
from estimators.runs.index_query import spread, storable
from estimators.runs.run import Run
from estimators.runs.workspace import Workspace

T = TypeVar("T")
MOST_COMPARED = 20


class Window(NamedTuple):
    """One page of a long list."""

    number: int
    size: int
    total: int

    @property
    def start(self) -> int:
        return (self.number - 1) * self.size

    @property
    def last(self) -> int:
        return max(1, math.ceil(self.total / self.size))

    def of(self, items: Sequence[T]) -> Sequence[T]:
        return items[self.start : self.start + self.size]


def window(request: Request, size: int, total: int) -> Window:
    wanted = Window(int(number(request, "page", 1, 1, 10**9)), size, total)
    return wanted._replace(number=min(wanted.number, wanted.last))


def workspace_of(request: Request) -> Workspace:
    return request.app.state.workspace  # type: ignore[no-any-return]


def run_of(request: Request) -> Run:
    return workspace_of(request).get_run(request.path_params["run"])


def runs_of(request: Request) -> list[Run]:
    ids = request.query_params.getlist("run")
    if not 0 < len(ids) <= MOST_COMPARED:
        raise ConfigurationError(f"{len(ids)} runs are chosen.", f"Tick up to {MOST_COMPARED} in the list of runs.")
    return list({run.id: run for run in map(workspace_of(request).get_run, ids)}.values())


def number(request: Request, name: str, default: float, low: float = -math.inf, high: float = math.inf) -> float:
    text = request.query_params.get(name)
    try:
        value = float(text) if text else default
    except ValueError:
        value = math.nan
    if not low <= value <= high:
        raise ConfigurationError(f"{name} cannot be {text!r}.", f"Give a number from {low:,} to {high:,}.")
    return value


def render(request: Request, template: str, status: int = 200, **values: Any) -> Response:
    def changed(**changes: object) -> str:
        """This address with other parameters, and back on its first page."""
        kept = [pair for pair in request.query_params.multi_items() if pair[0] not in ("token", "page", *changes)]
        given = [(name, storable(str(value))) for name, value in changes.items() if value]
        return f"{quote(request.url.path)}?{urlencode(kept + given)}".rstrip("?")

    html = _templates.get_template(template).render(values, changed=changed, path=request.scope["path"])
    return HTMLResponse(storable(html), status)


def as_json(value: object, status: int = 200) -> Response:
    return Response(json.dumps(value, separators=(",", ":"), allow_nan=False), status, media_type="application/json")


def problem(request: Request, status: int, message: str, hint: str | None = None) -> Response:
    if "text/html" in request.headers.get("accept", ""):
        return render(request, "problem.html", status, message=message, hint=hint)
    return as_json({"message": message, "hint": hint}, status)


def _ago(moment: float) -> str:
    seconds = time.time() - moment
    if seconds > 7 * 86400:
        return time.strftime("%Y-%m-%d", time.localtime(moment))
    units = ((86400, "d"), (3600, "h"), (60, "min"))
    return next((f"{seconds // size:.0f} {unit} ago" for size, unit in units if seconds >= size), "just now")


def _shown(value: Any) -> str:
    text = json.dumps(value, ensure_ascii=False) if isinstance(value, dict | list) else wording.brief(value)
    return f"{text[:500]}…" if len(text) > 500 else text


def _run_url(run_id: str, file: str = "") -> str:
    url = f"/runs/{quote(os.fsencode(run_id))}"
    return f"{url}/files/{quote(os.fsencode(file))}" if file else url


def _term(name: str, value: str | None) -> str:
    """The filter that finds a tag."""
    text = f"{name}={value or ''}"
    return text if not set(text) & set(" \t\n'\"") else '"' + text.replace('"', '"\'"\'"') + '"'


_templates = Environment(
    loader=PackageLoader("estimators.ui"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.globals.update(run_url=_run_url, running_time=wording.running_time, term=_term, spread=spread)
_templates.filters.update(
    ago=_ago,
    shown=_shown,
    storable=storable,
    without_colours=lambda text: re.sub(r"\x1b\[[0-9;?]*[A-Za-z]", "", text),
    brief=wording.brief,
    duration=wording.duration,
    counted="{:,}".format,
    moment=lambda moment: time.strftime("%Y-%m-%d %H:%M:%S %Z", time.localtime(moment)),
)
