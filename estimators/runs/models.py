"""The registered models of a workspace. `Model` itself is in the runtime, since a job has it too."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from estimators.runtime.file_lists import put_files
from estimators.runtime.models import Record
from estimators.store.folders import Store
from estimators.store.versions import Version, Versions

FILES = "files"


class Registry:
    def __init__(self, store: Store) -> None:
        self._versions = Versions(store.path / "models", "model")

    def records(self, name: str | None) -> list[Record]:
        names = self._versions.newest() if name is None else [name]
        return [_record(version) for each in names for version in self._versions.history(each)]

    def add(self, name: str, fields: Record, files: Mapping[str, str]) -> Record:
        return _record(self._versions.add(name, fields, fill=lambda draft: put_files(files, str(draft / FILES))))

    def change(self, record: Record, changes: Mapping[str, Any]) -> Record:
        return _record(self._versions.update(self._versions.get(record["name"], record["version"]), changes))

    def remove(self, record: Record) -> None:
        self._versions.remove(self._versions.get(record["name"], record["version"]))


def _record(version: Version) -> Record:
    """A model that a job registered keeps the `key` that the job's journal knows it by."""
    facts = {"name": version.name, "version": version.number, "created": version.created}
    return {"key": f"{version.name}:{version.number}", **version.fields, **facts, "folder": str(version.folder / FILES)}
