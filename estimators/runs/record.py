"""run.json: a run's status and history. Only the holder of the supervisor's lock writes it."""

from __future__ import annotations

import time
from typing import Any

from estimators.job import Job
from estimators.runtime.records import RunFolder
from estimators.store.records import read_record, write_record

QUEUED, PREPARING, RUNNING, FINALIZING = "Queued", "Preparing", "Running", "Finalizing"
COMPLETED, FAILED, CANCELED = "Completed", "Failed", "Canceled"
FINAL = (COMPLETED, FAILED, CANCELED)
STATUSES = (QUEUED, PREPARING, RUNNING, FINALIZING, *FINAL)
CANCEL_FILE = "cancel"


def read_run(folder: RunFolder) -> dict[str, Any]:
    return read_record(folder.file("run.json"))


def read_job(folder: RunFolder) -> Job:
    return Job.from_dict(read_record(folder.file("job.json")))


def update_run(folder: RunFolder, record: dict[str, Any], **changes: Any) -> None:
    """Apply the changes to the record and to the file. `times` holds when each status began."""
    changed = record | changes
    changed["times"] = {**record["times"]}
    changed["times"].setdefault(changed["status"], time.time())
    write_record(folder.file("run.json"), changed)
    record.update(changed)


def utc_text(seconds: float | None) -> str | None:
    if seconds is None:
        return None
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(seconds)) + f".{int(seconds % 1 * 1e6):06d}Z"
