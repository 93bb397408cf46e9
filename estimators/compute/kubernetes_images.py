"""Bring a job's image to a cluster: by a push to its repository, or through its load command."""

from __future__ import annotations

import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from estimators.build import engine, registry
from estimators.build.steps import run_tool, step
from estimators.compute.target import Prepared
from estimators.store.records import digest, sole_builder
from estimators.store.settings import Settings

LOADED_REPOSITORY = "localhost/estimators"


def reference(prepared: Prepared, definition: Mapping[str, Any], settings: Settings) -> dict[str, str]:
    """How a pod names the image. One that this machine does not have is left to the nodes."""
    name = str(prepared.image)
    if prepared.image_id:
        tag = prepared.image_id.removeprefix("sha256:")[:20]
        name = f"{definition['image_repository'] or LOADED_REPOSITORY}:{tag}"
    is_loaded = prepared.image_id and definition["load_command"]
    may_pull = not is_loaded and (prepared.image_id or registry.may_pull(name, settings))
    return {"image": name, "imagePullPolicy": "IfNotPresent" if may_pull else "Never"}


def deliver(prepared: Prepared, definition: Mapping[str, Any], settings: Settings, again: bool) -> bool:
    """Return whether it was delivered now, and not by an earlier run."""
    if not prepared.image_id:
        return False
    name = reference(prepared, definition, settings)["image"]
    done = Path(settings.cache, "sent", digest([name, definition["load_command"]]))
    with sole_builder(done, f"the cluster's copy of {name}"):
        if done.exists() and not again:
            return False
        engine.docker("tag", "--", prepared.image_id, name)
        try:
            if definition["load_command"]:
                _load(name, definition["load_command"])
            else:
                registry.push(name)
        finally:
            engine.docker("rmi", "--no-prune", "--", name)
        done.touch()
    return True


def _load(name: str, command: str) -> None:
    hint = "Check the target's load_command. It gets the output of `docker save` as its input."
    with (
        step(f"Loading {name} into the cluster"),
        subprocess.Popen(["docker", "save", name], stdout=subprocess.PIPE) as saved,
    ):
        run_tool("The load command", ["sh", "-c", command], stdin=saved.stdout, hint=hint, quiet=True)
