"""Gather a job's results after its last process has gone and before its final status."""

from __future__ import annotations

from pathlib import Path

from estimators.compute.target import Target
from estimators.job import Job
from estimators.runs.snapshot import SNAPSHOT_FILE, new_files
from estimators.runtime.records import RunFolder
from estimators.store.folders import Store
from estimators.store.records import read_record

NAMED = 10


def collect(folder: RunFolder, job: Job, target: Target, store: Store) -> list[str]:
    """Return warnings. A supervisor may be killed in here, so every step is safe to repeat."""
    target.collect(job)
    names = new_files(read_record(folder.file(SNAPSHOT_FILE)), Path(folder.work))
    if not names:
        return []
    shown = ", ".join(names[:NAMED]) + (f" and {len(names) - NAMED} more" if len(names) > NAMED else "")
    return [f"The job wrote files that were not kept: {shown}. Write to outputs/, or name their folder in `outputs`."]
