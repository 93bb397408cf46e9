"""The environments that exist: built in the cache, baked into images, or registered in the workspace."""

from __future__ import annotations

from contextlib import suppress
from typing import NamedTuple

from estimators.build.bake import baked_images
from estimators.build.engine import EngineError
from estimators.build.lock import Lock
from estimators.build.locking import known_lock
from estimators.build.prefix import read_marks
from estimators.config.environment import Environment
from estimators.job import Packages
from estimators.store.folders import HasStore
from estimators.store.settings import Settings
from estimators.store.system import host_platform


class Item(NamedTuple):
    """`lock` is the lock's key, which a prefix shares with the images that hold the same packages."""

    kind: str
    name: str
    entry: str | None = None
    python: str | None = None
    lock: str | None = None


def inventory(workspace: HasStore, settings: Settings, only: Packages | None = None) -> list[Item]:
    """With `only`, what holds those packages. Nothing is solved."""
    items = []
    for path, mark in read_marks(settings).items():
        lock = Lock.from_dict(mark["lock"])
        items.append(Item("prefix", str(path), mark.get("entry"), lock.python_version, lock.key))
    by_lock = {item.lock: item for item in items}
    with suppress(EngineError):  # No engine, so no images.
        for name, key in baked_images().items():
            items.append(by_lock.get(key, Item("", "", lock=key))._replace(kind="image", name=name))
    if only:
        wanted = known_lock(only, host_platform(), settings)
        return [item for item in items if wanted and item.lock == wanted.key]
    for name, environment in Environment.list(workspace).items():
        python = environment.python
        version = None if python.user_managed_dependencies else python.conda_dependencies.get_python_version()
        items.append(Item("registered", f"{name}:{environment.version}", python.catalogue_entry, version))
    return items
