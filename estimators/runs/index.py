"""A SQLite index that makes listing quick. The run folders are the truth, and it is rebuilt from them.

No submission depends on it. A listing notices new and deleted folders by the time stamp of runs/,
and reads again every run that was unfinished, so the index may be deleted or damaged at any moment.
It never uses WAL mode, which fails on network file systems.
"""

from __future__ import annotations

import json
import os
import sqlite3
import time
from collections.abc import Callable, Mapping
from contextlib import closing, suppress
from typing import Any, NamedTuple, TypeVar

from estimators.errors import WorkspaceError, warn
from estimators.runs.record import FINAL, QUEUED, read_run
from estimators.runs.supervision import SupervisorError, current_record
from estimators.runtime.records import CLIENT, RunFolder
from estimators.runtime.run import Run
from estimators.store.folders import Store

T = TypeVar("T")
FILE = "index-1.sqlite"
BUSY_SECONDS = 10
# A folder's time stamp is coarse, so a very recent one may hide a second change.
SETTLED_SECONDS = 2
SCHEMA = """
CREATE TABLE IF NOT EXISTS runs (
    id TEXT PRIMARY KEY, experiment TEXT, status TEXT, driver TEXT, target TEXT, parent TEXT,
    created REAL, ended REAL, notes TEXT, settled INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX IF NOT EXISTS by_time ON runs (created);
CREATE INDEX IF NOT EXISTS by_experiment ON runs (experiment, created);
CREATE INDEX IF NOT EXISTS by_parent ON runs (parent, created);
CREATE INDEX IF NOT EXISTS unsettled ON runs (id) WHERE NOT settled;
CREATE TABLE IF NOT EXISTS folder (only INTEGER PRIMARY KEY, changed INTEGER);
"""
UNSETTLE = "UPDATE runs SET settled = 0 WHERE id = ? AND settled"
PUT = "INSERT OR REPLACE INTO runs VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"


class Summary(NamedTuple):
    """`metrics` has each metric's last value."""

    id: str
    experiment: str
    status: str
    driver: str
    target: str
    parent: str | None
    created: float
    ended: float | None
    tags: Mapping[str, str | None]
    metrics: Mapping[str, Any]


def list_runs(store: Store, limit: int | None = None, **equal: str | None) -> list[Summary]:
    """Newest first. `equal` may name an experiment, a status or a parent; None matches all."""
    wanted = {column: equal[column] for column in ("experiment", "status", "parent") if equal.get(column)}
    where = "".join(f" AND {column} = ?" for column in wanted)
    query = f"SELECT * FROM runs WHERE created NOT NULL{where} ORDER BY created DESC LIMIT ?"

    def read(database: sqlite3.Connection) -> list[Summary]:
        _catch_up(database, store)
        rows = database.execute(query, [*wanted.values(), -1 if limit is None else limit]).fetchall()
        notes = json.loads(f"[{','.join(row[8] for row in rows)}]")
        return [Summary._make((*row[:8], *note)) for row, note in zip(rows, notes, strict=True)]

    return _with_index(store, read) if store.runs.is_dir() else []


def refresh(store: Store, folder: RunFolder) -> None:
    """Read a run again: it has ended, or something was logged to it after its end."""

    def write(database: sqlite3.Connection) -> None:
        before = {folder.id: _client_journal_size(folder)}
        _put(database, store, [_row(folder, read_run(folder))], before)

    _with_index(store, write)


def invalidate(store: Store, run_id: str) -> None:
    """As `refresh`, but quick: the next listing does the reading."""

    def write(database: sqlite3.Connection) -> None:
        with database:
            database.execute(UNSETTLE, [run_id])

    _with_index(store, write)


def _with_index(store: Store, action: Callable[[sqlite3.Connection], T]) -> T:
    def on(path: str) -> T:
        with closing(sqlite3.connect(path, timeout=BUSY_SECONDS)) as database:
            database.executescript(SCHEMA)
            return action(database)

    path = str(store.path / FILE)
    for _ in range(2):
        try:
            return on(path)
        except (sqlite3.DatabaseError, ValueError, TypeError) as error:
            if any(cause in str(error) for cause in ("locked", "readonly", "full", "unable to open")):
                break
            with suppress(OSError):
                os.unlink(path)
    return on(":memory:")


def _catch_up(database: sqlite3.Connection, store: Store) -> None:
    changed = store.runs.stat().st_mtime_ns
    if database.execute("SELECT changed FROM folder").fetchone() != (changed,):
        trusted = time.time() - changed / 1e9 > SETTLED_SECONDS
        known = {run_id for (run_id,) in database.execute("SELECT id FROM runs")}
        present = set(store.run_ids())
        with database:
            database.executemany("DELETE FROM runs WHERE id = ?", zip(known - present))
            database.executemany("INSERT OR IGNORE INTO runs (id) VALUES (?)", zip(present - known))
            database.execute("INSERT OR REPLACE INTO folder VALUES (1, ?)", [changed if trusted else None])
    rows, before = [], {}
    for (run_id,) in database.execute("SELECT id FROM runs WHERE NOT settled").fetchall():
        folder = RunFolder(str(store.runs / run_id))
        before[run_id] = _client_journal_size(folder)
        try:
            try:
                record = current_record(folder)
            except SupervisorError as error:
                warn(str(error))
                record = read_run(folder)
            rows.append(_row(folder, record))
        except (WorkspaceError, OSError) as error:
            if os.path.isdir(folder.path):
                warn(f"A run is not listed. {error}")
            rows.append((run_id, *[None] * 8, False))
    _put(database, store, rows, before)


def _put(database: sqlite3.Connection, store: Store, rows: list[tuple[Any, ...]], before: Mapping[str, int]) -> None:
    """A client that logged while the rows were being read had no settled row to invalidate."""
    with database:
        database.executemany(PUT, rows)
    grown = [key for key, size in before.items() if _client_journal_size(RunFolder(str(store.runs / key))) != size]
    with database:
        database.executemany(UNSETTLE, zip(grown))


def _client_journal_size(folder: RunFolder) -> int:
    try:
        return os.path.getsize(folder.journal(CLIENT))
    except OSError:
        return 0


def _row(folder: RunFolder, record: Mapping[str, Any]) -> tuple[Any, ...]:
    run, times = Run(folder), record["times"]
    notes = json.dumps([run.get_tags(), run.get_last_metrics()])
    facts = [record.get(key) for key in ("experiment", "status", "driver", "target", "parent")]
    ended = times.get(record["status"]) if record["status"] in FINAL else None
    return folder.id, *facts, times[QUEUED], ended, notes, ended is not None
