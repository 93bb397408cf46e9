"""Compute targets: the places where a job can run."""

from __future__ import annotations

from estimators.compute.target import Target
from estimators.errors import UnsupportedError
from estimators.runtime.records import RunFolder
from estimators.store.settings import Settings


def open_target(name: str, settings: Settings, folder: RunFolder) -> Target:
    from estimators.compute.local import LocalTarget

    if name.lower() != "local":
        raise UnsupportedError(
            f"compute_target {name!r} is not known: this release runs jobs on this machine only.",
            "Leave compute_target out, or give 'local'.",
        )
    return LocalTarget(settings, folder)
