"""Move the folders that a run keeps out of its working folder."""

from __future__ import annotations

import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from estimators.runtime.records import RunFolder

TOP_LEVEL = ("outputs", "logs")


def kept_path(folder: RunFolder, name: str) -> Path:
    """Where a kept file or folder ends up. Other names go under files/, clear of the run's own."""
    return Path(folder.path, name) if name.split("/")[0] in TOP_LEVEL else Path(folder.path, "files", name)


def collect_folders(folder: RunFolder, names: Sequence[str]) -> None:
    work = Path(folder.work).resolve()
    present = [
        name for name in sorted(names) if (work / name).exists() and (work / name).resolve().is_relative_to(work)
    ]
    for name in present:
        _replace_links(work / name, work, kept=work / name)
    for name in present:
        if os.path.lexists(work / name):
            kept_path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            if not os.access(work / name, os.W_OK):
                os.chmod(work / name, os.stat(work / name).st_mode | 0o200)  # Moving a folder writes to it.
            os.rename(work / name, kept_path(folder, name))


def _replace_links(path: Path, work: Path, kept: Path) -> None:
    """Copy in what a link names in the working folder, which is about to go. Other links stay links."""
    if path.is_symlink():
        target = Path(os.path.realpath(path))
        if target.is_relative_to(kept) and target != path:
            path.unlink()
            path.symlink_to(os.path.relpath(target, path.parent))
        elif target.is_relative_to(work) and target.exists() and not path.is_relative_to(target):
            path.unlink()
            shutil.copytree(target, path, symlinks=True) if target.is_dir() else shutil.copy2(target, path)
    elif path.is_dir():
        for child in list(path.iterdir()):
            _replace_links(child, work, kept)
