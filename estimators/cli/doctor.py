"""`estimators doctor`: what this machine can do, and the fix for what it cannot."""

from __future__ import annotations

import os
import platform
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Annotated, NamedTuple

import typer

from estimators.cli.output import AsJson, print_json, print_table
from estimators.errors import EstimatorError
from estimators.runtime.system import usable_cores
from estimators.store import system
from estimators.store.settings import Settings, load_settings, settings_file

LOW_DISK_BYTES = 5 << 30
Network = Annotated[bool, typer.Option("--network", help="Try the package servers even if no proxy is set.")]


class Finding(NamedTuple):
    """A warning leaves jobs able to run; an error does not."""

    check: str
    status: str
    detail: str
    hint: str | None = None


def doctor(network: Network = False, as_json: AsJson = False) -> None:
    """Check this machine. The exit status is 1 if no job can run."""
    findings = list(_examine(network))
    if as_json:
        print_json([finding._asdict() for finding in findings])
    else:
        rows = []
        for finding in findings:
            rows.append((finding.status, finding.check, finding.detail))
            if finding.hint:
                rows.append(("", "", finding.hint))
        print_table(rows)
    if any(finding.status == "error" for finding in findings):
        raise typer.Exit(1)


def _examine(network: bool) -> Iterator[Finding]:
    check = "system"
    try:
        name = system.host_platform()
        yield Finding(check, "ok", f"{name}, Python {platform.python_version()}. Supported: {system.SUPPORTED}.")
        check = "settings"
        settings = load_settings()
    except EstimatorError as error:
        yield Finding(check, "error", error.message, error.hint)
        return
    yield Finding(check, "ok", f"{settings_file()}{'' if settings_file().exists() else ' (absent: defaults)'}")
    yield _folder("workspace", settings.home, "ESTIMATORS_HOME")
    yield _folder("cache", settings.cache, "ESTIMATORS_CACHE")
    yield from _docker(settings)
    try:
        yield from _routes(settings, network)
    except EstimatorError as error:
        yield Finding("mirrors", "warning", error.message, error.hint)

    from estimators.compute.gpus import visible_cards

    cards = ", ".join(card.name for card in visible_cards())
    yield Finding("hardware", "ok", f"{usable_cores()} cores; {cards or 'no NVIDIA GPU'}")


def _folder(check: str, path: str, variable: str) -> Finding:
    existing = next(folder for folder in (Path(path), *Path(path).parents) if os.path.exists(folder))
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        return Finding(check, "error", f"{path} cannot be written.", f"Set {variable} to another folder.")
    free = shutil.disk_usage(existing).free
    detail = f"{path}, {free / 2**30:.0f} GiB free"
    if free < LOW_DISK_BYTES:
        return Finding(check, "warning", detail, f"An environment takes up to 3 GiB. Free space, or set {variable}.")
    return Finding(check, "ok", detail)


def _routes(settings: Settings, always: bool) -> Iterator[Finding]:
    """Only warnings, since an environment that is already built needs no server."""
    from estimators.build import engine, mirrors, route

    has_proxy = bool(mirrors.proxies())
    for check, url in route.servers(settings) if always or has_proxy else ():
        try:
            yield Finding(check, "ok", route.walk(url) if url.startswith("http") else "a local folder")
        except route.HopError as error:
            yield Finding(check, "warning", error.message, error.hint)
    with suppress(engine.EngineError):
        if has_proxy and settings.pull != "never" and not engine.docker("info", "--format", "{{.HTTPSProxy}}"):
            hint = (
                "To pull images, set HTTPS_PROXY in dockerd's own environment. `estimators env bootstrap` pulls none."
            )
            yield Finding("pull", "warning", "Docker engine -> registry: the engine has no proxy, unlike you.", hint)


def _docker(settings: Settings) -> Iterator[Finding]:
    from estimators.build import base_image, engine

    severity = "error" if settings.require_docker else "warning"
    meanwhile = "" if settings.require_docker else " Until then, jobs run on the host."
    try:
        yield Finding("docker", "ok", "engine " + engine.docker("version", "--format", "{{.Server.Version}}"))
        image = engine.find_image(settings.base_image)
    except EstimatorError as error:
        yield Finding("docker", severity, error.message.splitlines()[0], f"{error.hint}{meanwhile}")
        return
    if image:
        yield Finding("base image", "ok", settings.base_image)
    elif base_image.can_be_had(settings.base_image, settings):
        yield Finding("base image", "ok", f"{settings.base_image} is absent; the first job fetches or makes it")
    else:
        yield Finding("base image", severity, f"{settings.base_image} is absent", base_image.BOOTSTRAP_HINT + meanwhile)
