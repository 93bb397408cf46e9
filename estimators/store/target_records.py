"""The compute targets of a workspace, as one record each."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from estimators.errors import UnsupportedError, nearest_hint
from estimators.store.folders import Store
from estimators.store.records import read_record, write_record


class UnknownTargetError(UnsupportedError):
    """The workspace has no compute target of that name."""


def names(store: Store) -> list[str]:
    return sorted(path.stem for path in (store.path / "computes").glob("*.json"))


def read(store: Store, name: str) -> dict[str, Any]:
    return read_record(_existing(store, name))


def write(store: Store, fields: Mapping[str, Any]) -> None:
    (store.path / "computes").mkdir(parents=True, exist_ok=True)
    write_record(store.path / "computes" / f"{fields['name']}.json", fields)


def remove(store: Store, name: str) -> None:
    _existing(store, name).unlink()


def _existing(store: Store, name: str) -> Path:
    if name not in names(store):
        hint = nearest_hint(str(name), ["local", *names(store)], "Give 'local', or add it: `estimators compute add`.")
        raise UnknownTargetError(f"compute_target {name!r} is not in the workspace {store.path}.", hint)
    return store.path / "computes" / f"{name}.json"
