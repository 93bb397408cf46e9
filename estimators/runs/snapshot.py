"""Store a source by content, and lay it out again as a run's private working folder."""

from __future__ import annotations

import os
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from estimators.runs.source_scan import Source
from estimators.store.folders import Store
from estimators.store.records import file_digest

SNAPSHOT_FILE = "snapshot.json"


def object_path(store: Store, sha256: str) -> Path:
    return store.objects / sha256[:2] / sha256[2:]


def take_snapshot(source: Source, store: Store) -> dict[str, Any]:
    """Return the manifest. A file that the store already has is not copied again."""
    files = {
        name: {"sha256": _store(source.root / name, store), "executable": bool(status.st_mode & 0o100)}
        for name, status in source.files.items()
    }
    return {"files": files, "folders": source.folders, "links": source.links}


def _store(path: Path, store: Store) -> str:
    sha256 = file_digest(path)
    if not object_path(store, sha256).exists():
        store.objects.mkdir(parents=True, exist_ok=True)
        draft = store.objects / f".{os.urandom(8).hex()}"
        try:
            shutil.copyfile(path, draft)
            sha256 = file_digest(draft)  # The file may have been edited meanwhile.
            draft.chmod(draft.stat().st_mode & path.stat().st_mode & 0o444 | 0o400)
            object_path(store, sha256).parent.mkdir(exist_ok=True)
            draft.rename(object_path(store, sha256))
        finally:
            draft.unlink(missing_ok=True)
    return sha256


def restore_snapshot(manifest: Mapping[str, Any], store: Store, target: Path) -> None:
    """Copies and not links, so that a job which edits its files cannot change the store."""
    for name in ("", *manifest["folders"]):
        (target / name).mkdir(parents=True, exist_ok=True)
    for name, file in manifest["files"].items():
        shutil.copyfile(object_path(store, file["sha256"]), target / name)
        if file["executable"]:
            (target / name).chmod(0o755)
    for name, destination in manifest["links"].items():
        (target / name).symlink_to(destination)


def restore_working_folder(manifest: Mapping[str, Any], store: Store, work: Path) -> None:
    restore_snapshot(manifest, store, work)
    _stamp(work).touch()


def _stamp(work: Path) -> Path:
    """A file older than this one has not been written to since the restore, and need not be read."""
    return work.with_suffix(".restored")


def new_files(manifest: Mapping[str, Any], work: Path) -> list[str]:
    """What a job wrote in its working folder: beside its source, or over it."""
    names = []
    for parent, folders, files in os.walk(work):
        folders[:] = sorted(name for name in folders if name != "__pycache__")
        names += [os.path.relpath(os.path.join(parent, name), work) for name in sorted(files)]
    restored = _stamp(work).stat().st_mtime_ns if _stamp(work).exists() else 0

    def is_new(name: str) -> bool:
        path, stored = work / name, manifest["files"].get(name)
        if stored is None or path.is_symlink() or not path.is_file():
            return name not in manifest["links"]
        return path.stat().st_mtime_ns >= restored and file_digest(path) != stored["sha256"]

    return list(filter(is_new, names))


def remove_tree(path: Path) -> None:
    """Remove a folder even if a job made parts of it read-only."""
    shutil.rmtree(path, ignore_errors=True)
    if path.exists():
        for parent, folders, _ in os.walk(path):
            for inner in (Path(parent, name) for name in folders):
                if not inner.is_symlink() and inner.stat().st_uid == os.getuid():
                    inner.chmod(0o700)
        shutil.rmtree(path, ignore_errors=True)
