"""Store a source by content, and lay it out again as a run's private working folder."""

from __future__ import annotations

import json
import os
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from estimators.runs.provenance import git_state
from estimators.runs.source_scan import Source
from estimators.runtime.records import RunFolder, write_atomically
from estimators.runtime.run import Run
from estimators.runtime.system import usable_cores
from estimators.store.folders import Store
from estimators.store.records import FORMAT, file_digest

SNAPSHOT_FILE = "snapshot.json"
DIFF_FILE = "uncommitted.diff"
# The names under which SDK v1 gave a run these facts.
GIT_PROPERTIES = {"commit": "commit", "branch": "branch", "remote": "repository_uri", "dirty": "dirty"}
# Below these, a cache and threads cost more than they save.
MANY_FILES, MANY_BYTES = 200, 8 << 20
MOST_THREADS = 4


def object_path(store: Store, sha256: str) -> Path:
    return Path(_object(store, sha256))


def _object(store: Store, sha256: str) -> str:
    return f"{store.objects}/{sha256[:2]}/{sha256[2:]}"


def take_snapshot(source: Source, store: Store) -> dict[str, Any]:
    """Return the manifest. A file that the store already has is not copied again."""
    cache, digests = None, {}
    if len(source.files) >= MANY_FILES or source.size >= MANY_BYTES:
        from estimators.runs.known_digests import KnownDigests

        cache = KnownDigests(source, store)
        digests = {name: sha256 for name, sha256 in cache.load().items() if os.access(_object(store, sha256), os.R_OK)}
    unknown = [name for name in source.files if name not in digests and name not in source.rewritten]
    _for_each(unknown, lambda name: digests.update({name: _store(source.root / name, store)}))
    if cache and unknown:
        cache.save(digests)
    digests |= {name: _store_content(content, store) for name, content in source.rewritten.items()}
    files = {
        name: {"sha256": digests[name], "executable": bool(status.st_mode & 0o100), "size": status.st_size}
        for name, status in source.files.items()
    }
    git = git_state(source)
    return {"files": files, "folders": source.folders, "links": source.links} | ({"git": git} if git else {})


def save_snapshot(manifest: Mapping[str, Any], folder: RunFolder) -> dict[str, Any]:
    """Give a new run its manifest, and what that says of the source's commit. Return fields for the run's record."""
    # Without indents, which make a long record ten times slower to write.
    write_atomically(folder.file(SNAPSHOT_FILE), json.dumps({"format": FORMAT, **manifest}))
    if not (git := dict(manifest.get("git", {}))):
        return {}
    if diff := git.pop("diff"):
        os.makedirs(folder.file("files"), exist_ok=True)
        Path(folder.file("files"), DIFF_FILE).write_bytes(os.fsencode(diff))
    known = {f"azureml.git.{name}": str(git[key]) for key, name in GIT_PROPERTIES.items() if git[key] is not None}
    Run(folder).add_properties(known)
    return {"git": git | {"diffFile": DIFF_FILE if diff else None}}


def _for_each(names: Sequence[str], action: Callable[[str], None]) -> None:
    """Neighbours share a thread, since the kernel adds one file at a time to a folder."""

    def work(start: int) -> None:
        for name in names[start : start + MANY_FILES]:
            action(name)

    if len(names) <= MANY_FILES:
        return work(0)
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(min(max(2, usable_cores()), MOST_THREADS)) as pool:
        list(pool.map(work, range(0, len(names), MANY_FILES)))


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


def _store_content(content: bytes, store: Store) -> str:
    import tempfile

    with tempfile.NamedTemporaryFile(buffering=0) as file:
        file.write(content)
        return _store(Path(file.name), store)


def restore_snapshot(manifest: Mapping[str, Any], store: Store, target: Path) -> None:
    """Copies and not links, so that a job which edits its files cannot change the store."""
    for name in ("", *manifest["folders"]):
        os.makedirs(f"{target}/{name}", exist_ok=True)

    def restore(name: str) -> None:
        file = manifest["files"][name]
        _copy(_object(store, file["sha256"]), f"{target}/{name}", file.get("size"))
        if file["executable"]:
            os.chmod(f"{target}/{name}", 0o755)

    _for_each(list(manifest["files"]), restore)
    for name, destination in manifest["links"].items():
        (target / name).symlink_to(destination)


def _copy(source: str, target: str, size: int | None) -> None:
    """In the fewest system calls, since threads wait for each other at every one. Blocks are shared where they can be.

    `size` is only a hint: older manifests lack it, and a file may have changed after it was measured.
    """
    reader = os.open(source, os.O_RDONLY)
    try:
        writer = os.open(target, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o666)
        try:
            # Only Linux has the call, and not between all file systems.
            with suppress(AttributeError, OSError):
                size = os.fstat(reader).st_size if size is None else size
                if size and os.copy_file_range(reader, writer, size + 1) == size:
                    return
        finally:
            os.close(writer)
    finally:
        os.close(reader)
    shutil.copyfile(source, target)


def restore_working_folder(manifest: Mapping[str, Any], store: Store, work: Path) -> None:
    restore_snapshot(manifest, store, work)
    _stamp(work).touch()


def _stamp(work: Path) -> Path:
    """A file older than this one has not been written to since the restore, and need not be read."""
    return work.with_suffix(".restored")


def new_files(manifest: Mapping[str, Any], work: Path) -> list[str]:
    """What a job wrote in its working folder: beside its source, or over it."""
    restored = _stamp(work).stat().st_mtime_ns if _stamp(work).exists() else 0

    def is_new(name: str, entry: os.DirEntry[str]) -> bool:
        stored = manifest["files"].get(name)
        if stored is None or not entry.is_file(follow_symlinks=False):
            return name not in manifest["links"]
        return entry.stat().st_ctime_ns >= restored and file_digest(entry.path) != stored["sha256"]

    return [name for name, entry in _files_under(str(work), "") if is_new(name, entry)]


def _files_under(folder: str, prefix: str) -> Iterator[tuple[str, os.DirEntry[str]]]:
    try:
        with os.scandir(folder) as listing:
            entries = sorted(listing, key=lambda entry: (entry.is_dir(), entry.name))
    except OSError:
        return
    for entry in entries:
        if not entry.is_dir():
            yield prefix + entry.name, entry
        elif not entry.is_symlink() and entry.name != "__pycache__":
            yield from _files_under(entry.path, f"{prefix}{entry.name}/")


def remove_tree(path: Path) -> None:
    """Remove a folder even if a job made parts of it read-only."""
    shutil.rmtree(path, ignore_errors=True)
    if path.exists():
        for parent, folders, _ in os.walk(path):
            for inner in (Path(parent, name) for name in folders):
                if not inner.is_symlink() and inner.stat().st_uid == os.getuid():
                    inner.chmod(0o700)
        shutil.rmtree(path, ignore_errors=True)
