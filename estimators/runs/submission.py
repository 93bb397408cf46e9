"""Turn a checked job into a run's folder, and hand it to a supervisor."""

from __future__ import annotations

import os
import re
import shutil
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from estimators.errors import WorkspaceError
from estimators.job import Job
from estimators.runs import supervision
from estimators.runs.record import QUEUED
from estimators.runs.snapshot import SNAPSHOT_FILE, take_snapshot
from estimators.runs.source_scan import Source
from estimators.runtime.records import RunFolder
from estimators.runtime.run import Run
from estimators.store.folders import Store
from estimators.store.records import try_lock, write_record
from estimators.store.settings import Settings
from estimators.store.shipped import PACKAGE

# Recorded, so that a supervisor which another process starts behaves as the first one would.
CLIENT_VARIABLES = ("OPENBLAS_", "MKL_", "OMP_NUM_THREADS", "DOCKER_HOST", "DOCKER_CONTEXT", "CUDA_VISIBLE_DEVICES")


def new_run_folder(store: Store, experiment: str) -> RunFolder:
    """The id is safe as the name of a folder and of a container."""
    stem = re.sub(r"[^A-Za-z0-9_-]+", "-", experiment).strip("-_")[:40] or "run"
    return RunFolder(str(store.runs / f"{stem}_{int(time.time())}_{os.urandom(4).hex()}"))


def start_run(
    folder: RunFolder,
    store: Store,
    settings: Settings,
    job: Job,
    source: Source,
    *,
    experiment: str,
    tags: Mapping[str, Any],
    warnings: Sequence[str],
) -> None:
    """The folder appears whole, and already locked, or not at all."""
    draft = RunFolder(str(store.runs / f".{folder.id}"))
    record = {
        "id": folder.id,
        "experiment": experiment,
        "driver": "job",
        "status": QUEUED,
        "times": {QUEUED: time.time()},
        "target": job.target,
        "source_directory": str(source.root),
        "warnings": list(warnings),
        "error": None,
        "settings": settings._asdict(),
        "client_variables": {name: value for name, value in os.environ.items() if name.startswith(CLIENT_VARIABLES)},
    }
    try:
        for path in (draft.console, draft.ranks):
            os.makedirs(path)
        write_record(draft.file(SNAPSHOT_FILE), take_snapshot(source, store))
        write_record(draft.file("job.json"), job.without_secrets().to_dict())
        write_record(draft.file("run.json"), record)
        runtime = Path(draft.runtime, "estimators")
        shutil.copytree(
            PACKAGE / "runtime", runtime, ignore=shutil.ignore_patterns("__pycache__"), copy_function=shutil.copyfile
        )
        runtime.chmod(0o755)
        if tags:
            Run(draft).set_tags(tags)
        lock = try_lock(draft.file(supervision.LOCK_FILE))
        assert lock is not None
        os.rename(draft.path, folder.path)
    except OSError as error:
        raise WorkspaceError(
            f"Cannot create the run in {store.path}: {error}",
            "Check the file's permissions and the disk's free space, or set ESTIMATORS_HOME to another folder.",
        ) from None
    finally:
        shutil.rmtree(draft.path, ignore_errors=True)
    supervision.start_supervisor(folder, lock, job)
