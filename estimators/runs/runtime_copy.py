"""Each run keeps its own copy of runtime/, so that an upgrade cannot change a job under way."""

from __future__ import annotations

import os
import sys
from importlib.machinery import SourceFileLoader
from importlib.util import cache_from_source
from pathlib import Path

from estimators.job import Job
from estimators.runs.snapshot import remove_tree
from estimators.runtime.records import RunFolder
from estimators.store.shipped import PACKAGE

SOURCE = str(PACKAGE / "runtime")
# What every rank loads before its script starts.
ON_EVERY_START = ("__init__", "wrapper", "records", "harvest", "masking", "memory", "secrets", "errors", "system")


def copy_runtime(folder: RunFolder, job: Job) -> None:
    package = os.path.join(folder.runtime, "estimators")
    left_out = ["__pycache__", "gang"] if job.is_local and job.node_count == 1 else ["__pycache__"]
    for parent, folders, names in os.walk(SOURCE):
        folders[:] = [name for name in folders if name not in left_out]
        os.makedirs(target := package + parent.removeprefix(SOURCE))
        for name in names:
            if name.endswith(".py"):
                _copy(f"{parent}/{name}", f"{target}/{name}")
    _copy(f"{SOURCE}/startup.py", f"{folder.runtime}/sitecustomize.py")
    os.mkdir(folder.shims)
    for name in ("python", "python3"):
        _copy(f"{SOURCE}/python_shim.sh", f"{folder.shims}/{name}", mode=0o777)
    if job.interpreter == sys.executable:
        for name in ON_EVERY_START:
            _copy_bytecode(f"{SOURCE}/{name}.py", f"{package}/{name}.py")
        _copy_bytecode(f"{SOURCE}/startup.py", f"{folder.runtime}/sitecustomize.py")


def renew_runtime(folder: RunFolder, job: Job) -> None:
    """Before the job starts. An older release's copy would not understand how this one launches it."""
    for name in ("estimators", "__pycache__"):
        remove_tree(Path(folder.runtime, name))
    remove_tree(Path(folder.shims))
    Path(folder.runtime, "sitecustomize.py").unlink(missing_ok=True)
    copy_runtime(folder, job)


def _copy(source: str, target: str, mode: int = 0o666) -> None:
    """With the time stamp, by which bytecode knows its source. shutil takes three times as long over small files."""
    with open(source, "rb", buffering=0) as file:
        status, content = os.fstat(file.fileno()), file.read()
    with open(os.open(target, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as copy:
        copy.write(content)
    os.utime(target, ns=(status.st_atime_ns, status.st_mtime_ns))


def _copy_bytecode(source: str, copy: str) -> None:
    cached = cache_from_source(source, optimization="")
    if not sys.dont_write_bytecode:
        SourceFileLoader("", source).get_code("")  # An install has written it, but a checkout has not.
    if os.path.exists(cached):
        folder, name = os.path.split(copy.removesuffix(".py"))
        os.makedirs(f"{folder}/__pycache__", exist_ok=True)
        _copy(cached, f"{folder}/__pycache__/{name}.{sys.implementation.cache_tag}.pyc")
