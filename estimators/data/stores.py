"""The datastores of a workspace, as records. Their keys are kept apart, where only their owner can read."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from estimators.errors import ConfigurationError, WorkspaceError, nearest_hint
from estimators.runtime.records import write_atomically
from estimators.store.group import Group
from estimators.store.records import FORMAT, read_record, write_record

# Every workspace has these, as folders of its own. The names are SDK v1's, which scripts spell out.
BUILT_IN = ("workspaceblobstore", "workspacefilestore")


class StoreRecord(NamedTuple):
    """`url` is a folder or an fsspec URL, and `options` are those for fsspec that are no secret."""

    name: str
    type: str
    url: str
    options: Mapping[str, Any] = {}


def store_name(name: object) -> str:
    if not isinstance(name, str) or not re.fullmatch(r"\w[\w-]{0,99}", name, re.ASCII):
        raise ConfigurationError(f"A datastore's name cannot be {name!r}.", "Use letters, digits, - and _.")
    return name.lower()


class Stores:
    """Looking creates nothing."""

    def __init__(self, workspace: str | Path) -> None:
        self.folder = Path(workspace, "datastores")
        self._group, keys = Group(Path(workspace)), Path(workspace, "secrets")
        if self._group and not (keys.exists() and keys.stat().st_uid == os.getuid()):
            keys = Path(workspace, f"secrets-{os.getuid()}")  # Each member registers their own keys.
        self._keys = keys / "datastores"
        self._default = self.folder / ".default.json"

    def names(self) -> list[str]:
        return [*BUILT_IN, *sorted(path.stem for path in self.folder.glob("[!.]*.json"))]

    def get(self, name: str) -> StoreRecord:
        name = store_name(name)
        if name in BUILT_IN:
            return StoreRecord(name, "Local", str(self.folder / name))
        if name not in self.names():
            message = f"There is no datastore {name!r} in {self.folder.parent}."
            raise WorkspaceError(message, nearest_hint(name, self.names()))
        return StoreRecord(**read_record(self.folder / f"{name}.json"))

    def keys(self, name: str) -> dict[str, Any]:
        path = self._keys / f"{name}.json"
        return read_record(path)["keys"] if path.exists() else {}

    def refuse_clash(self, record: StoreRecord, overwrite: bool) -> None:
        """Registering the same place again is harmless, and renews its keys."""
        if record.name in BUILT_IN:
            raise ConfigurationError(f"The datastore {record.name!r} is the workspace's own.", "Choose another name.")
        if record.name in self.names() and not overwrite and (old := self.get(record.name)) != record:
            message = f"The datastore {record.name!r} is already {old.url}, with the options {old.options}."
            raise ConfigurationError(message, "Pass overwrite=True, or choose another name.")

    def add(self, record: StoreRecord, keys: Mapping[str, Any]) -> None:
        self._group.common_folder(self.folder, sticky=False)
        if keys:
            for folder in (self._keys.parent, self._keys):
                folder.mkdir(0o700, exist_ok=True)
            text = json.dumps({"format": FORMAT, "keys": keys})
            write_atomically(str(self._keys / f"{record.name}.json"), text, mode=0o600)
        else:
            (self._keys / f"{record.name}.json").unlink(missing_ok=True)
        write_record(self.folder / f"{record.name}.json", record._asdict())

    def remove(self, name: str) -> None:
        if name in BUILT_IN:
            raise ConfigurationError(f"The datastore {name!r} is the workspace's own.", "It cannot be unregistered.")
        for folder in (self._keys, self.folder):
            (folder / f"{name}.json").unlink(missing_ok=True)

    def default_name(self) -> str:
        name = read_record(self._default)["name"] if self._default.exists() else None
        return name if name in self.names() else BUILT_IN[0]

    def set_default(self, name: str) -> None:
        chosen = self.get(name).name
        self._group.common_folder(self.folder, sticky=False)
        write_record(self._default, {"name": chosen})
