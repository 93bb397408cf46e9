"""Turn a checked job into a run's folder, and hand it to a supervisor."""

import os
import re
import shutil
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from estimators.compute import open_target
from estimators.errors import WorkspaceError, warn
from estimators.job import Job
from estimators.runs import supervision
from estimators.runs.ownership import share_run
from estimators.runs.queue import Ticket
from estimators.runs.record import QUEUED, RESERVE_FILE, read_job, read_run
from estimators.runs.run_secrets import stage_secrets
from estimators.runs.runtime_copy import copy_runtime
from estimators.runs.snapshot import SNAPSHOT_FILE, save_snapshot
from estimators.runs.standby import Standby
from estimators.runtime.records import RunFolder
from estimators.runtime.run import Run
from estimators.store.folders import Store
from estimators.store.records import read_record, try_lock, write_record
from estimators.store.settings import Settings, load_settings

RESERVE_BYTES = 256 << 10


class Submission(NamedTuple):
    """`snapshot` stores the source and returns its manifest. `fields` are added to the run's record."""

    job: Job
    experiment: str
    source_directory: str
    snapshot: Callable[[], Mapping[str, Any]]
    tags: Mapping[str, Any] = {}
    warnings: Sequence[str] = ()
    lock_file: str | None = None
    fields: Mapping[str, Any] = {}
    secret_values: Mapping[str, str] = {}
    run_id: str | None = None


class Created(NamedTuple):
    """A run that has no supervisor yet. The caller holds its `lock`."""

    folder: RunFolder
    lock: int
    job: Job
    warnings: list[str]
    queued: float


def new_run_folder(store: Store, experiment: str) -> RunFolder:
    """The id is safe as the name of a folder and of a container."""
    stem = re.sub(r"[^A-Za-z0-9_-]+", "-", experiment).strip("-_")[:40] or "run"
    return RunFolder(str(store.runs / f"{stem}_{int(time.time())}_{os.urandom(4).hex()}"))


def new_record(folder: RunFolder, experiment: str, driver: str) -> dict[str, Any]:
    return {
        "id": folder.id,
        "experiment": experiment,
        "driver": driver,
        "status": QUEUED,
        "times": {QUEUED: time.time()},
        "target": "local",
        "parent": None,
        "source_directory": None,
        "attempt": 1,
        "warnings": [],
        "error": None,
    }


@contextmanager
def drafting(store: Store, folder: RunFolder) -> Iterator[tuple[RunFolder, int]]:
    """Yield a hidden folder to fill, and its lock. The run appears whole, and already locked, or not at all."""
    draft, lock = RunFolder(str(store.runs / f".{folder.id}")), None
    try:
        with store.guarding_objects(exclusive=False):
            for path in (draft.console, draft.ranks):
                os.makedirs(path)
            lock = try_lock(draft.file(supervision.LOCK_FILE))
            assert lock is not None
            yield draft, lock
            share_run(store, draft)
            os.rename(draft.path, folder.path)
            lock = None
    except OSError as error:
        raise WorkspaceError(
            f"Cannot create the run in {store.path}: {error}",
            "Check the file's permissions and the disk's free space, or set ESTIMATORS_HOME to another folder.",
        ) from None
    finally:
        if lock is not None:
            os.close(lock)
        shutil.rmtree(draft.path, ignore_errors=True)


def submit(
    submission: Submission, store: Store, settings: Settings, supervisor: Standby | None = None
) -> tuple[str, list[str]]:
    """Return the run's id, and the warnings that the caller has now had."""
    created = create_run(submission, store, settings)
    hand_over(created, store, settings, supervisor)
    return created.folder.id, created.warnings


def create_run(submission: Submission, store: Store, settings: Settings) -> Created:
    chosen = submission.run_id
    folder = RunFolder(str(store.runs / chosen)) if chosen else new_run_folder(store, submission.experiment)
    job, warnings = check_on_target(submission, settings, folder)
    with drafting(store, folder) as (draft, lock):
        record = fill_draft(draft, folder, submission._replace(job=job, warnings=warnings), "job", store, settings)
        copy_runtime(draft, job)
        if job.own_packages:
            from estimators.runs.own_packages import stage_own_packages

            stage_own_packages(job.own_packages, draft)
        Path(draft.file(RESERVE_FILE)).write_bytes(os.urandom(RESERVE_BYTES))
    return Created(folder, lock, job, warnings, record["times"][QUEUED])


def check_on_target(submission: Submission, settings: Settings, folder: RunFolder) -> tuple[Job, list[str]]:
    """Return the job as it will run, and all its warnings, which the caller has now had."""
    job, found = open_target(submission.job, settings, folder).check(submission.job)
    warnings = [*submission.warnings, *found]
    for message in warnings:
        warn(message)
    return job, warnings


def fill_draft(
    draft: RunFolder, folder: RunFolder, submission: Submission, driver: str, store: Store, settings: Settings
) -> dict[str, Any]:
    """Write what a job's folder and a sweep's both hold, and return the run's record."""
    job = submission.job
    origin = save_snapshot(submission.snapshot(), draft)
    write_record(draft.file("job.json"), job.without_secrets().to_dict())
    if submission.lock_file:
        shutil.copyfile(submission.lock_file, draft.lock)
    stage_secrets(job, folder.id, draft, store, submission.secret_values)
    if submission.tags:
        Run(draft).set_tags(submission.tags)
    record: dict[str, Any] = new_record(folder, submission.experiment, driver) | {
        "target": job.target,
        "source_directory": submission.source_directory,
        "warnings": list(submission.warnings),
        "settings": settings._asdict(),
        "client_variables": supervision.client_variables(),
        **origin,
        **submission.fields,
    }
    write_record(draft.file("run.json"), record)
    return record


def hand_over(created: Created, store: Store, settings: Settings, supervisor: Standby | None = None) -> None:
    folder, lock, job, _, queued = created
    # The supervisor joins too; this only keeps the order of one client's submissions.
    with suppress(OSError):
        if job.is_local:
            Ticket(store, folder, queued).join()
        store.make_known(settings.cache)
    supervision.start_supervisor(folder, lock, job, standby=supervisor)


def resubmit(folder: RunFolder, store: Store) -> tuple[str, list[str]]:
    return submit(submission_of(folder), store, load_settings(store.path))


def submission_of(folder: RunFolder) -> Submission:
    """A run's own snapshot, lock and arguments, to be submitted again."""
    record = read_run(folder)
    if record["driver"] != "job":
        raise WorkspaceError(f"Run {folder.id} was not submitted, so it cannot be rerun.", "Run its code again.")
    job = read_job(folder)
    if gone := [path for path in job.inputs.values() if not os.path.exists(path)]:
        raise WorkspaceError(f"Run {folder.id} was given {gone[0]}, which no longer exists.", "Put it back there.")
    return Submission(
        job,
        record["experiment"],
        record["source_directory"],
        snapshot=lambda: read_record(folder.file(SNAPSHOT_FILE)),
        lock_file=folder.lock if os.path.exists(folder.lock) else None,
        fields={"rerun_of": folder.id} | {key: record[key] for key in record.keys() & {"job_file"}},
    )
