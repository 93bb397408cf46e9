"""Bake an environment into an image, layered as base, framework, user.

Each layer is linked on this machine for its path in the image and then copied, so the build needs no network,
certificate or password.
"""

from __future__ import annotations

import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from estimators.build import base_image, engine
from estimators.build.engine import Image
from estimators.build.layers import IMAGE_PREFIX, Manifest, activation, env_instruction, manifest_of, write_context
from estimators.build.lock import Lock
from estimators.build.locking import entry_packages, lock_for
from estimators.build.prefix import link_for
from estimators.build.steps import run_tool, step
from estimators.config.catalogue import load_entry
from estimators.errors import UnsupportedError
from estimators.job import Container, Packages
from estimators.store.records import digest, read_record, sole_builder, write_record
from estimators.store.settings import Settings

REPOSITORY = "estimators-env"
LOCK_LABEL = "estimators.lock"
ARCHITECTURES = {"linux-64": "amd64", "linux-aarch64": "arm64"}


class Layer(NamedTuple):
    image: Image
    manifest: Manifest


def bake(
    lock: Lock, packages: Packages, container: Container, variables: Mapping[str, str], settings: Settings
) -> Image:
    """`variables` go into the image, so they must be the packages' own and never the job's."""
    export_hint = "`estimators env export` writes a Dockerfile that any engine can build."
    if lock.platform not in ARCHITECTURES:
        raise UnsupportedError(f"An image is baked only on Linux, and this is {lock.platform}.", export_hint)
    base = base_image.ensure_image(container, settings)
    if base.architecture != ARCHITECTURES[lock.platform]:
        message = f"The image {base.name} is for {base.architecture}, and the lock for {lock.platform}."
        raise UnsupportedError(message, export_hint)
    top = Layer(base, {})
    if packages.entry:
        own = entry_packages(load_entry(packages.entry), packages.gpu)._replace(skip_horovod=packages.skip_horovod)
        framework = lock_for(own, lock.platform, settings)
        # With another Python the two would share next to nothing.
        if framework.conda_file("python") == lock.conda_file("python"):
            top = _layer(top, framework, own, settings)
            if framework.key == lock.key:
                return _with_variables(top.image, variables, settings)
    return _with_variables(_layer(top, lock, packages, settings).image, variables, settings)


def baked_images() -> dict[str, str]:
    """The key of each image's lock, under every name that the image has."""
    names = engine.docker("image", "ls", f"--filter=label={LOCK_LABEL}", "--format={{.Repository}}:{{.Tag}}").split()
    images = (engine.find_image(name) for name in sorted(names) if "<none>" not in name)
    return {image.name: image.labels[LOCK_LABEL] for image in images if image}


def _layer(below: Layer, lock: Lock, origin: Packages, settings: Settings) -> Layer:
    name = f"{REPOSITORY}:{digest([below.image.id, lock.key, settings.cache])}"
    home = Path(settings.cache, "images", digest(name))
    record = home.with_suffix(".json")
    with sole_builder(home, f"the image {name}"):
        known = read_record(record) if record.exists() else {}
        if (image := engine.find_image(name)) and known.get("id") == image.id:
            return Layer(image, known["manifest"])
        shutil.rmtree(home, ignore_errors=True)
        try:
            variables = link_for(IMAGE_PREFIX, home, lock, settings, origin).variables
            footer = f"{activation(variables, origin.gpu, below.image.path)}\nLABEL {LOCK_LABEL}={lock.key}"
            with step(f"Baking {name}"), tempfile.TemporaryFile(dir=home.parent) as context:
                manifest = manifest_of(home)
                header = f"FROM {below.image.name}"
                write_context(context, home, manifest, below.manifest, header, below.image.user, footer)
                context.seek(0)
                command = ["docker", "build", "--force-rm", "--network=none", f"--tag={name}", "-"]
                run_tool(f"Baking {name}", command, stdin=context, quiet=True, hint="Check the engine's free space.")
        finally:
            shutil.rmtree(home, ignore_errors=True)
        image = engine.require_image(name)
        write_record(record, {"id": image.id, "manifest": manifest})
        return Layer(image, manifest)


def _with_variables(image: Image, variables: Mapping[str, str], settings: Settings) -> Image:
    if not variables:
        return image
    return base_image.ensure_image(
        Container("", dockerfile=f"FROM {image.name}\n{env_instruction(variables)}\n"), settings
    )
