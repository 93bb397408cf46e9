"""Bring a job's data to this machine before it starts, and send back what it wrote.

Local data is mounted where it is. Remote data is mounted from the cache, or, if the job may write to it,
from the run's own copy.
"""

from __future__ import annotations

import os
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from estimators.data import places
from estimators.data.cache import require_space
from estimators.data.datasets import CLASSES, StoredDataset, root_of
from estimators.data.on_target import path_there
from estimators.errors import WorkspaceError
from estimators.job import ON_TARGET, RUN_ID_MARK, Binding, Job, Place
from estimators.runtime.datasets import Record
from estimators.runtime.file_lists import (
    joined,
    links_leaving,
    matcher,
    names_in,
    put_files,
    split_pattern,
    stays_inside,
)
from estimators.runtime.records import RunFolder
from estimators.runtime.run_files import found_in
from estimators.store.records import read_record, write_record

OWN_FOLDER = "data"


def own_folder(folder: RunFolder, binding: Binding) -> Path:
    return Path(folder.file(OWN_FOLDER, binding.variable))


def discard_copies(folder: RunFolder) -> None:
    shutil.rmtree(folder.file(OWN_FOLDER), ignore_errors=True)


def place_of(binding: Binding, folder: RunFolder) -> Place:
    return binding.places[0]._replace(url=binding.places[0].url.replace(RUN_ID_MARK, folder.id))


def previewed(job: Job) -> Job:
    """As `Stage.mounted`, with no network or write."""
    paths = {}
    for binding in job.data:
        url, there = binding.places[0].url, path_there(binding, job.compute)
        if there:
            paths[binding.variable] = ON_TARGET + there
        else:
            paths[binding.variable] = f"<a copy of {url}>" if "://" in url else url
    return _with_mounts(job, paths)


def _with_mounts(job: Job, paths: Mapping[str, str]) -> Job:
    tables = {each.variable: each.dataset["id"] for each in job.data if each.dataset and each.is_table}
    inputs = {**job.inputs, **{name: path for name, path in paths.items() if name not in tables}}
    return job._replace(inputs=inputs, variables={**job.variables, **tables})


class Stage:
    """First `mounted`, then `finish` with the paths that the target gave those mounts."""

    def __init__(self, job: Job, folder: RunFolder, cache: str) -> None:
        self._job, self._folder, self._cache = job, folder, cache
        self._paths: dict[str, str] = {}
        self._roots: dict[str, list[str]] = {}
        self._views: dict[str, dict[str, str]] = {}
        self._cached: list[str] = []

    def mounted(self) -> Job:
        """The job, with each path on this machine that it needs among its inputs."""
        discard_copies(self._folder)
        if store := self._job.source_store:
            source = found_in([("", self._folder.work)], self._folder.work)
            places.send(source, store._replace(url=joined(store.url, f"runs/{self._folder.id}/source")), True)
        for binding in self._job.data:
            if there := path_there(binding, self._job.compute):
                self._paths[binding.variable] = ON_TARGET + there.replace(RUN_ID_MARK, self._folder.id)
            elif binding.writable:
                self._paths[binding.variable] = self._writable(binding)
            elif binding.dataset:
                self._dataset(binding, binding.dataset)
            else:
                self._paths[binding.variable] = self._readable(binding.places[0])
        return _with_mounts(self._job, self._paths)

    def finish(self, seen: Mapping[str, str]) -> dict[str, Any]:
        """Make the links that hold the job's own paths. Return the data's part of the manifest."""
        named: dict[str, Any] = {"inputs": {}, "outputs": {}, "cached": self._cached}
        for binding in self._job.data:
            value = seen[binding.variable]
            for name, target in self._views.get(binding.variable, {}).items():
                variable, _, inner = target.partition("/")
                _link(own_folder(self._folder, binding) / name, joined(seen[variable], inner))
            if binding.path_on_compute and not os.path.isabs(binding.path_on_compute):
                self._link_in_work(binding, value)
            if binding.name:
                dataset = None if binding.is_output else self._staged_dataset(binding, seen)
                item = {"value": value, "dataset": dataset, "direct": binding.mode == "direct"}
                named["outputs" if binding.is_output else "inputs"][binding.name] = item
        return named

    def _readable(self, place: Place, names: list[str] | None = None) -> str:
        root = places.local_root(place, self._cache, names)
        if root is None or not os.path.exists(root):
            raise WorkspaceError(f"There is no file at {place.url}.", "Check the path, and its letter case.")
        if place.is_remote:
            self._cached.append(os.path.dirname(root))
        return root

    def _writable(self, binding: Binding) -> str:
        place, own = place_of(binding, self._folder), own_folder(self._folder, binding)
        if binding.mode == "mount" and not place.is_remote:
            if not os.path.exists(place.url):
                os.makedirs(place.url)
            return place.url
        own.mkdir(parents=True)
        root = places.local_root(place, self._cache) if binding.mode == "mount" and not binding.is_output else None
        if root is None:
            return str(own)
        files = {name or os.path.basename(root): joined(root, name) for name in names_in(root)}
        require_space(own, sum(map(os.path.getsize, files.values())), f"A copy of {place.url}", "ESTIMATORS_HOME")
        stamps = dict(zip(files, map(_stamp, put_files(files, str(own))), strict=True))
        write_record(f"{own}.json", {"stamps": stamps, "is_file": os.path.isfile(root)})
        return str(own / os.path.basename(root) if os.path.isfile(root) else own)

    def _dataset(self, binding: Binding, record: Record) -> None:
        dataset = _frozen(record, binding)
        files, roots = dataset._list(), []
        for number, place in enumerate(binding.places):
            names = [file.inner for file in files if file.source == number]
            roots.append(f"ESTIMATORS_DATA_{binding.variable}_{number}" if names else "")
            if names:
                self._paths[roots[-1]] = self._readable(root_of(place), names)
        self._roots[binding.variable] = roots
        if binding.is_table:
            return
        if len(roots) == 1 and not record["steps"] and not split_pattern(binding.places[0].url)[1]:
            self._paths[binding.variable] = self._paths.pop(roots[0])
            return
        # A selection of files is a folder of links, so nothing is copied.
        self._views[binding.variable] = {file.name: f"{roots[file.source]}/{file.inner}" for file in files}
        own_folder(self._folder, binding).mkdir(parents=True)
        self._paths[binding.variable] = str(own_folder(self._folder, binding))

    def _staged_dataset(self, binding: Binding, seen: Mapping[str, str]) -> Record | None:
        if not binding.dataset:
            return None
        record = dict(binding.dataset, registered_as=binding.dataset)
        if not binding.is_table:
            return record | {
                "steps": [],
                "sources": [{"origin": seen[binding.variable], "root": seen[binding.variable]}],
            }
        pairs = zip(binding.places, self._roots[binding.variable], strict=True)
        return record | {"sources": [{"origin": place.url, "root": seen[root]} for place, root in pairs if root]}

    def _link_in_work(self, binding: Binding, target: str) -> None:
        path = Path(self._folder.work, str(binding.path_on_compute))
        if os.path.isfile(self._paths[binding.variable]):
            path /= os.path.basename(target)
        if path.is_dir() and not path.is_symlink() and not any(path.iterdir()):
            path.rmdir()
        if os.path.lexists(path) or not stays_inside(str(path.parent), self._folder.work):
            message = f"path_on_compute {binding.path_on_compute!r} is taken by the source or by other data."
            raise WorkspaceError(message, "Choose another path, or list that one in .amlignore.")
        _link(path, target)


def send_back(binding: Binding, folder: RunFolder) -> list[str]:
    """Upload what the job wrote to its own copy, and return warnings. Safe to repeat."""
    own, place = own_folder(folder, binding), place_of(binding, folder)
    if not binding.writable or not own.is_dir():
        return []
    before: dict[str, Any] = {"stamps": {}, "is_file": False}
    if os.path.exists(f"{own}.json"):
        before = read_record(f"{own}.json")
    wanted = [matcher(glob) for glob in binding.globs or [""]]
    files = {
        name: path
        for name, path in found_in([("", str(own))], str(own)).items()
        if _stamp(path) != before["stamps"].get(name) and any(fits(name) for fits in wanted)
    }
    if before["is_file"]:
        place = place._replace(url=os.path.dirname(place.url))
    if left := places.send(files, place, binding.overwrite or binding.mode == "mount"):
        return [f"{place.url} already has {', '.join(left[:5])}, and overwrite is false. The job's files are in {own}."]
    broken = [link for link in links_leaving(str(own)) if not (os.path.exists(link) and stays_inside(link, str(own)))]
    if broken:
        name = os.path.relpath(broken[0], own)
        return [f"The link {name} was not uploaded to {place.url}: make it relative. The job's files are in {own}."]
    removed = [name for name in before["stamps"] if not os.path.lexists(own / name)]
    shutil.rmtree(own, ignore_errors=True)
    if removed:  # Someone else may have replaced them since, and a store has no undo.
        names = ", ".join(removed[:5])
        if len(removed) > 5:
            names += f" and {len(removed) - 5:,} more"
        return [f"The job removed or renamed {names} in its copy. Nothing is deleted from {place.url}."]
    return []


def remove_links(job: Job, folder: RunFolder) -> None:
    """So that they are not taken for the job's own files."""
    for binding in job.data:
        if binding.path_on_compute and not os.path.isabs(binding.path_on_compute):
            path = Path(folder.work, binding.path_on_compute)
            for link in (path, path / os.path.basename(binding.places[0].url)):
                if link.is_symlink() and stays_inside(str(link.parent), folder.work):
                    link.unlink()


def _frozen(record: Record, binding: Binding) -> StoredDataset:
    """The dataset at the places that it had when the job was submitted."""
    dataset = CLASSES[record["kind"]](record)
    dataset.places = lambda: list(binding.places)  # type: ignore[method-assign]
    return dataset


def _stamp(path: str) -> list[int]:
    status = os.stat(path)
    return [status.st_ino, status.st_size, status.st_mtime_ns]


def _link(path: Path, target: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.symlink_to(target)
