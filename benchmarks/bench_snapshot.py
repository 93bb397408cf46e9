"""Taking the snapshot of a large source with one changed file, and making a working folder of it."""

from __future__ import annotations

import os
import shutil
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measure import Row, alternate, ratio_row, timed
from estimators.runs.known_digests import FINE_TICK_NS
from estimators.runs.snapshot import SNAPSHOT_FILE, restore_working_folder, save_snapshot, take_snapshot
from estimators.runs.source_scan import Source
from estimators.runtime.records import RunFolder
from estimators.store.folders import Store
from estimators.store.records import read_record

FILE_BYTES, FILES_A_FOLDER = 20_000, 100
RULES = [pattern.format(number) for number in range(20) for pattern in ("*.ext{}", "build{}/", "/docs/part{}/**/*.tmp")]


def rows(scratch: Path, count: int = 10_000, rounds: int = 31) -> Iterator[Row]:
    source, store, run = scratch / "source", Store(scratch / "workspace"), RunFolder(str(scratch / "run"))
    for number in range(count):
        path = source / f"package{number // FILES_A_FOLDER}" / f"file{number}.bin"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(os.urandom(FILE_BYTES))
    (source / ".gitignore").write_text("\n".join(RULES))
    time.sleep(FINE_TICK_NS / 1e9)

    def snapshot_and_restore() -> None:
        """The steps of a submission and of its supervisor, with the record that passes between them."""
        save_snapshot(take_snapshot(Source(source), store), run)
        restore_working_folder(read_record(run.file(SNAPSHOT_FILE)), store, Path(run.work))

    def ours() -> float:
        path.write_bytes(edit := os.urandom(FILE_BYTES))
        os.mkdir(run.path)
        os.sync()
        seconds = timed(snapshot_and_restore)
        assert Path(run.work, path.relative_to(source)).read_bytes() == edit
        assert len(list(Path(run.work).rglob("*.bin"))) == count
        shutil.rmtree(run.path)
        return seconds

    def theirs() -> float:
        os.sync()
        seconds = timed(lambda: subprocess.run(["cp", "-r", source, scratch / "copy"], check=True))
        shutil.rmtree(scratch / "copy")
        return seconds

    size = f"{count:,} files, {count * FILE_BYTES // 10**6} MB"
    work = f"Snapshot and working folder for {size}, one changed, {len(RULES)} ignore rules"
    yield ratio_row(work, "`cp -r`", alternate(ours, theirs, rounds), 1.25)
