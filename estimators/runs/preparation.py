"""Prepare a run in a child of the supervisor, which can be killed and takes the solver's memory with it."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from estimators.compute import processes
from estimators.compute.kept_folders import TOP_LEVEL
from estimators.compute.target import Target
from estimators.errors import EstimatorError
from estimators.job import Job
from estimators.runs import verdict
from estimators.runs.manifest import with_workspace, write_manifest
from estimators.runs.record import read_run, ticks
from estimators.runs.snapshot import SNAPSHOT_FILE, remove_tree, restore_working_folder
from estimators.runs.verdict import Outcome
from estimators.runtime.records import RunFolder
from estimators.store.folders import Store
from estimators.store.records import read_record, write_record

PREPARED_FILE = "prepared.json"
SMALL_MANIFEST_BYTES = 64 << 10
CARD_VARIABLES = ("CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER")


def prepare(
    folder: RunFolder, job: Job, target: Target, lock: int, is_canceled: Callable[[], bool]
) -> dict[str, Any] | Outcome:
    """The result of `prepare_run`, or else how the run ends."""
    if _is_quick(folder, job):
        try:
            return prepare_run(folder, job, target)
        except (EstimatorError, OSError) as error:
            return verdict.failed("BuildFailed", str(error))
    child = _start_child(folder, job, target, lock)
    for _ in ticks():
        if is_canceled():
            return verdict.CANCELED
        pid, status = os.waitpid(child, os.WNOHANG)
        if pid:
            break
    if status != 0:
        ending = verdict.how_it_ended(os.waitstatus_to_exitcode(status))
        return verdict.failed("BuildFailed", f"Preparing the run {ending}.", folder.build_log)
    result = read_record(folder.file(PREPARED_FILE))
    os.unlink(folder.file(PREPARED_FILE))
    if "error" in result:
        return verdict.failed("BuildFailed", f"{result['error']}\nThe whole log is console/build.log.")
    return result


def _is_quick(folder: RunFolder, job: Job) -> bool:
    """With nothing to build, fetch or ask, there is nothing to cancel, and a child would double the time."""
    has_work = job.packages or job.container or job.data or job.source_store or job.checks or job.launcher == "mpi"
    return job.is_local and not has_work and os.path.getsize(folder.file(SNAPSHOT_FILE)) < SMALL_MANIFEST_BYTES


def _start_child(folder: RunFolder, job: Job, target: Target, lock: int) -> int:
    """Return the child's pid. It leaves its result, or its error, in PREPARED_FILE."""
    if child := os.fork():
        return child
    status = 1
    try:
        os.close(lock)
        processes.carry_mark(processes.mark_of(folder.path))
        log = os.open(folder.build_log, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o666)
        os.dup2(log, 1)
        os.dup2(log, 2)
        try:
            result = prepare_run(folder, job, target)
        except (EstimatorError, OSError) as error:
            print(error)
            result = {"error": str(error)}
        write_record(folder.file(PREPARED_FILE), result)
        status = 0
    except BaseException:
        sys.excepthook(*sys.exc_info())
    finally:
        try:
            sys.stdout.flush()
        finally:
            os._exit(status)


def prepare_run(folder: RunFolder, job: Job, target: Target, launcher: str | None = None) -> dict[str, Any]:
    """`launcher` starts the ranks in place of the job's own, whose needs are still prepared."""
    work, store = Path(folder.work), Store(Path(folder.path).parents[1])
    remove_tree(work)
    restore_working_folder(read_record(folder.file(SNAPSHOT_FILE)), store, work)
    for name in TOP_LEVEL:
        if not os.path.lexists(work / name):
            (work / name).mkdir()
    stage = None
    if job.data or job.source_store:
        from estimators.data.staging import Stage

        # Before the build, which may be long, so that missing data is found out at once.
        stage = Stage(job, folder, read_run(folder)["settings"]["cache"])
        job = stage.mounted()
    prepared = target.prepare(job)
    job, left_behind = with_workspace(job.as_run_in(prepared.image), store)
    request = target.request(job._replace(launcher=launcher or job.launcher), prepared)
    seen = request.launch["variables"]
    warnings = write_manifest(folder, job, store, seen, stage.finish(seen) if stage else {})
    target.send(job, prepared, request)
    ran_in: dict[str, Any] = {
        "image": prepared.image,
        "imageId": prepared.image_id,
        "container": request.container,
        "prefix": prepared.prefix,
        "python": prepared.python,
    }
    if job.gpus != 0 and job.is_local:
        ran_in["gpus"] = {name: os.environ[name] for name in CARD_VARIABLES if name in os.environ}
    return {"request": request._asdict(), "warnings": [*prepared.warnings, *left_behind, *warnings], "ran_in": ran_in}
