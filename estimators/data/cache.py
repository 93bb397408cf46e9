"""Remote files, downloaded once. CACHE/data/objects has each version of each file, and CACHE/data/trees
has folders of hard links to them, so that a change to one file leaves both the rest and running jobs alone."""

from __future__ import annotations

import os
import shutil
from collections.abc import Mapping
from pathlib import Path

from estimators.data.remote import Remote, Stamp, for_each
from estimators.errors import WorkspaceError, warn
from estimators.runtime.file_lists import joined, names_in
from estimators.store.records import digest, sole_builder

SPARE_BYTES = 64 << 20
# Given to every download, so that a file which a job on the host has written to can be told.
UNTOUCHED = 1_000_000_000


def require_space(folder: Path, size: int, what: str, variable: str) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    free = shutil.disk_usage(folder).free
    if size and size + SPARE_BYTES > free:
        raise WorkspaceError(
            f"{what} needs {size / 2**20:,.0f} MiB, and {folder} has {free / 2**20:,.0f} MiB free.",
            f"Free some space (see `estimators gc`), or set {variable} to a folder on a larger disk.",
        )


def fetch(remote: Remote, stamps: Mapping[str, Stamp], cache: str) -> str:
    """Return the local stand-in for the remote file or folder, holding just these files."""
    objects = Path(cache, "data", "objects")
    if not all(stamp.version for stamp in stamps.values()):
        warn(f"{remote.url} has no ETag or date, so a change that keeps its size goes unseen until the cache is freed.")
    keys = {name: digest([remote.options, joined(remote.url, name), stamp]) for name, stamp in stamps.items()}
    tree = Path(cache, "data", "trees", digest([remote.url, keys]))
    own_name = remote.url.partition("?")[0].rpartition("/")[2]
    root = str(tree / (own_name if own_name.strip(".") else "data"))
    with sole_builder(tree, f"a copy of {remote.url}"):
        missing = [name for name, key in keys.items() if not _is_intact(objects / key)]
        if missing:
            size = sum(stamps[name].size or 0 for name in missing)
            require_space(objects, size, f"Downloading {remote.url}", "ESTIMATORS_CACHE")
            print(f"Downloading {len(missing):,} of the files of {remote.url}: {size:,} bytes", flush=True)
            for_each(missing, lambda name: _download(remote, name, stamps[name], objects / keys[name]))
        for stray in set(names_in(root, follow_links=False)) - keys.keys():
            os.unlink(joined(root, stray))
        for name, key in keys.items():
            _link(objects / key, Path(joined(root, name)))
    return root


def _is_intact(path: Path) -> bool:
    return path.is_file() and path.stat().st_mtime == UNTOUCHED


def _download(remote: Remote, name: str, stamp: Stamp, path: Path) -> None:
    draft = path.with_name(f".{os.urandom(8).hex()}.part")
    try:
        remote.get(name, str(draft))
        if stamp.size not in (None, draft.stat().st_size):
            raise WorkspaceError(f"{joined(remote.url, name)} changed while it was downloaded.", "Try again.")
        draft.chmod(0o444 & draft.stat().st_mode)
        os.utime(draft, (UNTOUCHED, UNTOUCHED))
        draft.rename(path)
    finally:
        draft.unlink(missing_ok=True)


def _link(source: Path, path: Path) -> None:
    if _is_intact(path):
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    try:
        os.link(source, path)
    except OSError:  # A file system without hard links.
        shutil.copy2(source, path)
