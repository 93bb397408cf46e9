"""List, read and write a place, whether it is on this machine or remote."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence

from estimators.data import cache
from estimators.data.remote import Remote, for_each
from estimators.job import Place
from estimators.runtime.file_lists import joined, names_in, put_file


def names_at(place: Place) -> list[str]:
    return list(Remote.at(place).listing()) if place.is_remote else names_in(place.url)


def local_root(place: Place, cache_folder: str, names: Sequence[str] | None = None) -> str | None:
    """The place itself, or its cached copy with these files or all. None if a remote place has no file."""
    if not place.is_remote:
        return place.url
    remote = Remote.at(place)
    stamps = remote.listing()
    stamps = stamps if names is None else {name: stamps[name] for name in names if name in stamps}
    return cache.fetch(remote, stamps, cache_folder) if stamps else None


def send(files: Mapping[str, str], place: Place, overwrite: bool) -> list[str]:
    """Copy named local files to the place. Return the names that were left because they exist."""
    put: Callable[[str, str], None]
    if place.is_remote:
        remote = Remote.at(place)
        put, present = remote.put, set() if overwrite else set(remote.listing())
    else:
        put = lambda name, path: put_file(path, joined(place.url, name))  # noqa: E731
        present = {name for name in files if not overwrite and os.path.lexists(joined(place.url, name))}
    for_each([name for name in files if name not in present], lambda name: put(name, files[name]))
    return [name for name in files if name in present]
