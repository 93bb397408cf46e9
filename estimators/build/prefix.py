"""A prefix: a lock installed in the cache. It is built once, under a file lock, and marked complete last."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from estimators.build.lock import Lock
from estimators.build.steps import say
from estimators.errors import BuildError
from estimators.job import Packages
from estimators.store.records import digest, read_record, sole_builder, write_record
from estimators.store.settings import Settings

COMPLETE = ".estimators-complete.json"
ACTIVATE = 'for script in "$CONDA_PREFIX"/etc/conda/activate.d/*.sh; do . "$script" >&2; done; exec "$@"'
DUMP_VARIABLES = "import json, os; print(json.dumps(dict(os.environ)))"


class Prefix(NamedTuple):
    """`variables` are what conda's activation scripts would set."""

    path: Path
    variables: Mapping[str, str]


def prefix_path(lock: Lock, settings: Settings, for_tools: bool = False) -> Path:
    # The cache's own path is in the key, because an installed prefix cannot be moved.
    return Path(settings.cache, "tools" if for_tools else "envs", digest([lock.key, settings.cache]))


def complete_prefixes(settings: Settings) -> dict[Path, Lock]:
    marks = sorted(Path(settings.cache, "envs").glob(f"*/{COMPLETE}"))
    return {mark.parent: Lock.from_dict(read_record(mark)["lock"]) for mark in marks}


def ensure_prefix(lock: Lock, settings: Settings, origin: Packages | None = None, for_tools: bool = False) -> Prefix:
    """`origin` says where packages outside the public indexes are. No job runs in a tools prefix."""
    path = prefix_path(lock, settings, for_tools)
    if not (path / COMPLETE).exists():
        with sole_builder(path, "the same environment"):
            if not (path / COMPLETE).exists():
                _build(path, lock, settings, origin or Packages([]), for_tools)
    return Prefix(path, read_record(path / COMPLETE)["variables"])


def _build(path: Path, lock: Lock, settings: Settings, origin: Packages, for_tools: bool) -> None:
    from estimators.build.bytecode import write_bytecode
    from estimators.build.compiled import compiled_wheels
    from estimators.build.conda import Conda
    from estimators.build.pip import Pip

    if not for_tools:
        say(f"Building the environment {path}")
    shutil.rmtree(path, ignore_errors=True)
    try:
        Conda(settings, origin.channels).install(lock.conda, path, lock.platform)
        pip = Pip(settings, path, lock.platform, origin.pip_options, origin.pip)
        pip.install([package for package in lock.pip if package.name not in lock.compiled])
        add_links(path, lock)
        if not for_tools:
            others = complete_prefixes(settings)
            write_bytecode(path, lock, others)
            pip.install([], compiled_wheels(path, lock, pip, settings))
        write_record(path / COMPLETE, {"variables": _activation_variables(path), "lock": lock.to_dict()})
    except BaseException:
        shutil.rmtree(path, ignore_errors=True)
        raise


def add_links(prefix: Path, lock: Lock) -> None:
    """A link whose folder is missing was for a package that the user replaced."""
    for name, target in lock.links.items():
        link = Path(os.path.normpath(prefix / name))
        if not link.is_relative_to(prefix):
            raise BuildError(f"The entry's link {name!r} is outside the environment.", "Give a relative path.")
        if link.parent.is_dir() and not os.path.lexists(link):
            link.symlink_to(os.path.relpath(prefix / target, link.parent))


def _activation_variables(prefix: Path) -> dict[str, str]:
    python = prefix / "bin/python"
    if not python.exists() or not any(prefix.glob("etc/conda/activate.d/*.sh")):
        return {}
    before = {"CONDA_PREFIX": str(prefix), "PATH": f"{prefix}/bin:{os.defpath}", "LC_ALL": "C.UTF-8"}
    command = [shutil.which("bash") or "sh", "-c", ACTIVATE, "activate", str(python), "-ISc", DUMP_VARIABLES]
    result = subprocess.run(command, env=before, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    if result.returncode != 0:
        raise BuildError(f"Activating the environment failed:\n{result.stderr.decode(errors='replace')}")
    shell_own = {*before, "PWD", "OLDPWD", "SHLVL", "_"}
    return {name: value for name, value in json.loads(result.stdout).items() if name not in shell_own}
