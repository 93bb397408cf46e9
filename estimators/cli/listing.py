"""The command that lists runs, once or as they change."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated

import typer

from estimators.cli.options import Filter, OfExperiment, open_workspace
from estimators.cli.output import AsJson, print_json, print_table, table_lines
from estimators.errors import ConfigurationError
from estimators.store import kinds

if TYPE_CHECKING:
    from estimators.runs.index import Summary
    from estimators.runs.index_query import Query

NO_RUNS = "No runs. Start one with: estimators submit FILE"
MOST_METRICS = 4
WATCH_SECONDS = 1
WATCHED_IN_A_PIPE = 50


def runs(
    experiment: OfExperiment = None,
    status: Annotated[str | None, typer.Option(help="Only runs with this status.")] = None,
    text: Filter = "",
    sort: Annotated[str, typer.Option(help="A metric, tag or column. A minus puts the largest first.")] = "-created",
    limit: Annotated[int | None, typer.Option(min=1, max=10**9, help="Only the first so many.")] = None,
    offset: Annotated[int, typer.Option(min=0, max=10**9, help="Leave out the first so many.")] = 0,
    watch: Annotated[bool, typer.Option("--watch", "-w", help="Keep the list up to date, until Ctrl-C.")] = False,
    as_json: AsJson = False,
) -> None:
    """List runs, newest first."""
    from estimators.runs import index
    from estimators.runs.index_query import Query
    from estimators.runs.record import STATUSES, utc_text

    if watch and as_json:
        raise ConfigurationError("--watch cannot go with --json.", "Call `estimators runs --json` again for news.")
    store, status = open_workspace().store, kinds.one_of(*STATUSES).or_none().check(status, "status")
    query = Query(text, sort, limit, offset, experiment, status)
    if watch:
        with suppress(KeyboardInterrupt):
            follow = _watch_on_screen if sys.stdout.isatty() else _watch_in_a_pipe
            follow(lambda most: _rows(index.search(store, query._replace(limit=limit or most)), query))
        return
    found = index.search(store, query)
    if as_json:
        times = ("created", "started", "ended")
        print_json([each.to_dict() | {key: utc_text(getattr(each, key)) for key in times} for each in found])
    elif found:
        print_table(_rows(found, query))
    else:
        print("No run matches." if text or experiment or status or offset else NO_RUNS)


def _rows(found: Sequence[Summary], query: Query) -> list[tuple[str, ...]]:
    from estimators.runs.record import utc_text
    from estimators.runs.wording import brief, running_time

    asked_for = query.names()

    def last_metrics(run: Summary) -> str:
        values = {**run.labels, **run.metrics}
        numbers = (name for name, value in run.metrics.items() if isinstance(value, int | float))
        names = dict.fromkeys([*(name for name in asked_for if name in values), *numbers])
        shown = [f"{name}={brief(values[name])}" for name in names]
        return " ".join([*shown[:MOST_METRICS], "..."] if len(shown) > MOST_METRICS else shown)

    rows: list[tuple[str, ...]] = [("RUN", "STATUS", "CREATED (UTC)", "TIME", "LAST METRICS")]
    for run in found:
        created = str(utc_text(run.created))[:19].replace("T", " ")
        news = " ".join(filter(None, [run.remark, last_metrics(run)]))
        rows.append((run.id, run.status, created, running_time(run.started, run.ended), news))
    return rows


def _watch_on_screen(read: Callable[[int], list[tuple[str, ...]]]) -> None:
    from rich.live import Live
    from rich.text import Text

    with Live(auto_refresh=False) as live:
        while True:
            rows = read(max(1, live.console.height - 3))
            text = "\n".join(table_lines(rows)) if rows[1:] else "No runs yet."
            live.update(Text(text, no_wrap=True, overflow="ellipsis"), refresh=True)
            time.sleep(WATCH_SECONDS)


def _watch_in_a_pipe(read: Callable[[int], list[tuple[str, ...]]]) -> None:
    """A line for each run whose status or last column has changed."""
    seen: set[tuple[str, ...]] = set()
    while True:
        now = {(row[0], row[1], row[-1]): row for row in read(WATCHED_IN_A_PIPE)}
        print_table(row for key, row in now.items() if key not in seen)
        sys.stdout.flush()
        seen = set(now)
        time.sleep(WATCH_SECONDS)
