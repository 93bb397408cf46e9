"""Datasets in the client: they read from their datastores, are registered, and are handed to jobs."""

from __future__ import annotations

import copy
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from estimators.config.data import DataEntry, DataItem
from estimators.data import places
from estimators.data.datastore import Datastore
from estimators.data.references import variable_name
from estimators.errors import ConfigurationError, WorkspaceError
from estimators.job import Place
from estimators.runtime import datasets as in_job
from estimators.runtime.datasets import Record, registry_of
from estimators.runtime.file_lists import split_pattern
from estimators.runtime.values import names_of, texts
from estimators.store import kinds
from estimators.store.records import digest
from estimators.store.settings import load_settings
from estimators.store.versions import Version, Versions

S = TypeVar("S", bound="StoredDataset")
MODES = kinds.one_of("direct", "mount", "download")


class StoredDataset(in_job.AbstractDataset, DataItem):
    """A source is a `path` on a `datastore`, or with none an absolute path or a URL."""

    def register(
        self: S,
        workspace: Any,
        name: str,
        description: str | None = None,
        tags: Mapping[str, Any] | None = None,
        create_new_version: bool = False,
    ) -> S:
        """A version says where data is, and is no copy. The same dataset again gives the same version."""
        registry = registry_of(workspace)
        if any(place.workspace not in (None, str(workspace.path)) for place in self.places()):
            raise ConfigurationError(f"{self!r} is on another workspace's datastore.", "Register it there.")
        fields = {"description": kinds.SCALAR.or_none().check(description, "description"), "tags": texts(tags, "tags")}
        return registry.add(name, self._record | fields, create_new_version)  # type: ignore[no-any-return]

    def as_named_input(self, name: str) -> DatasetConsumptionConfig:
        """In the job it is `run.input_datasets[name]`, and the variable `name`."""
        return DatasetConsumptionConfig(name, self)

    def add_tags(self: S, tags: Mapping[str, Any] | None = None) -> S:
        return self.update(tags=self._newest_tags() | texts(tags, "tags"))

    def remove_tags(self: S, tags: Sequence[str] | None = None) -> S:
        return self.update(tags={key: text for key, text in self._newest_tags().items() if key not in names_of(tags)})

    def update(self: S, description: str | None = None, tags: Mapping[str, Any] | None = None) -> S:
        """`tags` replaces all the tags."""
        changes = {"description": description, "tags": None if tags is None else texts(tags, "tags")}
        self._record = self._registry().change(self, {k: v for k, v in changes.items() if v is not None})
        self.description, self.tags = self._record["description"], dict(self._record["tags"])
        return self

    def unregister_all_versions(self) -> None:
        """The data stays."""
        self._registry().remove(self.name)

    def places(self) -> list[Place]:
        """Each source, wildcards included."""
        return [
            Datastore(self._workspace, source["datastore"]).place(source["path"])
            if source["datastore"]
            else Place(source["path"])
            for source in self._record["sources"]
        ]

    def to_entry(self) -> DataEntry:
        if self.name is None:
            raise ConfigurationError(f"{self!r} cannot be saved in a file.", "Register it first.")
        return DataEntry(dataset=self.name, version=self.version)

    def _registry(self) -> Registry:
        if self.name is None:
            raise ConfigurationError(f"{self!r} is not registered.", "Call register(), and use what it returns.")
        return registry_of(self._workspace)  # type: ignore[no-any-return]

    def _newest_tags(self) -> dict[str, str | None]:
        return self._registry().get(self.name, self.version).tags

    def _origins(self) -> list[str]:
        return [place.url for place in self.places()]

    def _names(self, source: int) -> list[str]:
        return places.names_at(root_of(self.places()[source]))

    def _local_root(self, source: int, names: Sequence[str]) -> str:
        place = root_of(self.places()[source])
        return places.local_root(place, load_settings().cache, names) or place.url


class FileDataset(StoredDataset, in_job.FileDataset):
    """Files, which a job gets read-only."""

    def as_mount(self, path_on_compute: str | None = None) -> DatasetConsumptionConfig:
        return self.as_named_input(default_name(self)).as_mount(path_on_compute)

    def as_download(self, path_on_compute: str | None = None) -> DatasetConsumptionConfig:
        return self.as_named_input(default_name(self)).as_download(path_on_compute)


class TabularDataset(StoredDataset, in_job.TabularDataset):
    """A table in delimited, Parquet or JSON lines files."""


CLASSES: dict[str, type[StoredDataset]] = {"file": FileDataset, "tabular": TabularDataset}


class DatasetConsumptionConfig(DataItem):
    """A dataset with the name that a job knows it by. `mount` and `download` both give a read-only path."""

    def __init__(
        self, name: str, dataset: StoredDataset, mode: str = "direct", path_on_compute: str | None = None
    ) -> None:
        self.name = variable_name(name, "The input's name")
        self.dataset = kinds.instance_of(StoredDataset).check(dataset, "dataset")
        self.mode = MODES.check(mode, "mode")
        self.path_on_compute = kinds.TEXT.or_none().check(path_on_compute, "path_on_compute")
        if isinstance(dataset, TabularDataset) and (self.mode != "direct" or path_on_compute):
            raise ConfigurationError("A table has no path to mount.", "Use as_named_input() alone, or a FileDataset.")

    def as_mount(self, path_on_compute: str | None = None) -> DatasetConsumptionConfig:
        return DatasetConsumptionConfig(self.name, self.dataset, "mount", path_on_compute)

    def as_download(self, path_on_compute: str | None = None) -> DatasetConsumptionConfig:
        return DatasetConsumptionConfig(self.name, self.dataset, "download", path_on_compute)

    def to_entry(self) -> DataEntry:
        entry = copy.copy(self.dataset.to_entry())
        entry.name, entry.mode, entry.path_on_compute = self.name, self.mode, self.path_on_compute
        return entry

    def __repr__(self) -> str:
        return f"${self.name}"


def default_name(dataset: StoredDataset) -> str:
    return f"input_{dataset.id[:8]}"


def root_of(place: Place) -> Place:
    return place._replace(url=split_pattern(place.url)[0])


class Registry:
    """The registered datasets of a workspace."""

    def __init__(self, workspace: Any) -> None:
        self._workspace = workspace
        self._versions = Versions(Path(workspace.path, "datasets"), "dataset")

    def revive(self, record: Record) -> StoredDataset:
        return CLASSES[record["kind"]](record, self._workspace)

    def add(self, name: str, record: Record, may_differ: bool) -> StoredDataset:
        definition = {key: record[key] for key in ("kind", "sources", "format", "steps")}

        def is_the_same(newest: Version) -> bool:
            same = digest({key: newest.fields[key] for key in definition}) == digest(definition)
            if not same and not may_differ:
                message = f"There is already another dataset called {name!r}."
                raise ConfigurationError(message, "Pass create_new_version=True, or choose another name.")
            return same

        notes = {key: record[key] for key in ("description", "tags")}
        version = self._versions.add(name, definition | notes | {"id": os.urandom(16).hex()}, reuse=is_the_same)
        if changes := {key: value for key, value in notes.items() if value and value != version.fields[key]}:
            version = self._versions.update(version, changes)
        return self.revive(_record(version))

    def add_output(self, record: Record) -> None:
        """Register what a run wrote, unless some version of that name already says the same."""
        described = ("sources", "format")
        history = self._versions.history(record["name"])
        if not any(all(version.fields[key] == record[key] for key in described) for version in history):
            self.add(record["name"], record, may_differ=True)

    def get(self, name: str, version: int | str | None) -> StoredDataset:
        return self.revive(_record(self._versions.get(name, version)))

    def by_id(self, id: str) -> StoredDataset:
        for record in self.records():
            if record["id"] == id:
                return self.revive(record)
        raise WorkspaceError(f"There is no dataset with the id {id!r}.", "`estimators data list` shows the datasets.")

    def newest(self) -> dict[str, StoredDataset]:
        return {name: self.revive(_record(version)) for name, version in self._versions.newest().items()}

    def records(self) -> list[Record]:
        """Every version of every name, oldest first."""
        return [_record(version) for name in self._versions.newest() for version in self._versions.history(name)]

    def change(self, dataset: StoredDataset, changes: Mapping[str, Any]) -> Record:
        return _record(self._versions.update(self._versions.get(dataset.name, dataset.version), changes))

    def remove(self, name: str) -> None:
        for version in self._versions.history(name):
            self._versions.remove(version)


def _record(version: Version) -> Record:
    return version.fields | {"name": version.name, "version": version.number}
