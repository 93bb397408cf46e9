"""Packages that came from a URL, once installed: their logins are wiped, and those from git are kept for reruns."""

from __future__ import annotations

import json
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from estimators.build.lock import Lock, PipPackage
from estimators.build.steps import ToolError, pack_wheel, say
from estimators.config.packages import normalise
from estimators.store.credentials import redact
from estimators.store.group import Group
from estimators.store.records import digest
from estimators.store.settings import Settings

GIT_WHEELS = "git-wheels"
# For a path with spaces, or a long one, uv writes three lines that a shell and Python can both read.
SCRIPT_HEADER = re.compile(rb"#!(?:/bin/sh\n'''exec' .*\n' '''\n|.*\n)")
INSTALLERS_OWN = re.compile(r".*(\.pyc|\.dist-info/(RECORD|INSTALLER|REQUESTED|direct_url\.json|uv_\w+\.json))")


def wipe_logins(prefix: Path, lock: Lock) -> None:
    """uv notes the URL that it fetched, and a built project's metadata repeats the URLs that it requires."""
    for package in (package for package in lock.pip if package.source):
        for info in _metadata_folders(prefix, package):
            if (origin := info / "direct_url.json").exists():
                noted = json.loads(origin.read_bytes())
                url = str(package.source).partition("#")[0] if "archive_info" in noted else redact(noted["url"])
                _replace(origin, json.dumps(noted | {"url": url}).encode())
            lines = (info / "METADATA").read_bytes().splitlines(keepends=True)
            wiped = (os.fsencode(redact(os.fsdecode(x))) if x.startswith(b"Requires-Dist:") else x for x in lines)
            _replace(info / "METADATA", b"".join(wiped))


def kept_wheels(lock: Lock, settings: Settings) -> dict[str, Path]:
    return {each.name: wheel for each in _from_git(lock) for wheel in _home(each, lock, settings).glob("*.whl")}


def wheel_homes(lock: Lock, settings: Settings) -> list[Path]:
    return [_home(each, lock, settings) for each in _from_git(lock)]


def keep_wheels(prefix: Path, lock: Lock, settings: Settings) -> None:
    """In the workspace, so that a rerun needs neither the repository, nor a login, nor the cache."""
    for package in _from_git(lock):
        if (home := _home(package, lock, settings)).exists():
            continue
        try:
            Group(Path(settings.home)).common_folder(home.parent)
            with tempfile.TemporaryDirectory(dir=home.parent, prefix=".") as scratch:
                for info in _metadata_folders(prefix, package):
                    _repack(prefix, info, Path(scratch)).rename(home)
        except (OSError, ToolError) as error:
            if not home.exists():  # Or another run has just kept it.
                say(f"No copy of {package.name} could be kept, so a rerun may need its repository: {error}")


def _from_git(lock: Lock) -> Iterator[PipPackage]:
    return (each for each in lock.pip if (each.source or "").startswith("git+") and each.name not in lock.compiled)


def _home(package: PipPackage, lock: Lock, settings: Settings) -> Path:
    return Path(settings.home, GIT_WHEELS, digest([package.source, lock.python_version, lock.platform]))


def _metadata_folders(prefix: Path, package: PipPackage) -> Iterator[Path]:
    """Newer conda Pythons link python3.1 to their own folder."""
    found = {info.resolve() for info in prefix.glob("lib/python*/site-packages/*.dist-info")}
    return (info for info in found if normalise(info.name.partition("-")[0]) == package.name)


def _replace(path: Path, content: bytes) -> None:
    """The file may be a hard link into uv's cache."""
    if path.read_bytes() != content:
        path.unlink()
        path.write_bytes(content)


def _repack(prefix: Path, info: Path, scratch: Path) -> Path:
    """Undo an installation into a wheel, which spares a second fetch and build. Return the wheel's folder."""
    from importlib.metadata import PathDistribution

    installed, tree, data = PathDistribution(info), scratch / "tree", f"{info.stem}.data"
    commands = {point.name for point in installed.entry_points if point.group.endswith("_scripts")}
    for file in installed.files or ():
        path = Path(os.path.normpath(info.parent / file))
        is_script = path.parent == prefix / "bin"
        if INSTALLERS_OWN.fullmatch(str(file)) or (is_script and path.name in commands):
            continue
        outer = f"{data}/scripts/{path.name}" if is_script else f"{data}/data/{os.path.relpath(path, prefix)}"
        copy = tree / (file if path.is_relative_to(info.parent) else outer)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, copy)
        if is_script and (header := SCRIPT_HEADER.match(text := copy.read_bytes())) and bytes(prefix) in header[0]:
            copy.write_bytes(b"#!python\n" + text[header.end() :])
    return pack_wheel(tree, scratch / "wheel")
