"""A run's files by name: its logs, its lock and the folders that it keeps, while it runs and after."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from estimators.compute.kept_folders import kept_path
from estimators.errors import WorkspaceError
from estimators.runtime.records import RunFolder


def list_files(folder: RunFolder, kept: Sequence[str]) -> dict[str, Path]:
    """A link that leads out of the run's folder is not one of its files."""
    roots = [("console", Path(folder.console)), ("lock.json", Path(folder.file("lock.json")))]
    # In this order, a folder that is moved meanwhile is still seen.
    roots += [(name, Path(folder.work, name)) for name in kept] + [(name, kept_path(folder, name)) for name in kept]
    home = os.path.realpath(folder.path) + os.sep
    found = {name: path for prefix, root in roots for name, path in _walk(prefix, root)}
    return {
        name: path for name, path in sorted(found.items()) if os.path.realpath(path).startswith(home) and path.is_file()
    }


def _walk(prefix: str, root: Path) -> Iterator[tuple[str, Path]]:
    yield prefix, root
    for parent, _, names in () if root.is_symlink() else os.walk(root):
        for path in (Path(parent, name) for name in names):
            yield f"{prefix}/{path.relative_to(root)}", path


def clean_name(name: str | os.PathLike[str]) -> str:
    return os.path.normpath(os.fspath(name)).strip("/") if os.fspath(name) else "."


def is_under(name: str, prefix: str) -> bool:
    return prefix in (".", name) or name.startswith(prefix + "/")


def copy_out(source: Path, destination: Path) -> None:
    try:
        destination.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, destination)
    except OSError as error:
        raise WorkspaceError(f"Cannot download to {destination}: {error}", "Choose another destination.") from None
