"""Resolve and install pip packages with uv, beside whatever conda has put in the prefix."""

from __future__ import annotations

import json
import os
import shlex
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlparse

from estimators.build import mirrors
from estimators.build.lock import PipPackage
from estimators.build.sources import folder_digest
from estimators.build.steps import ToolError, run_tool, step, tool_environment
from estimators.config.packages import is_direct
from estimators.store.credentials import redact, restore
from estimators.store.records import file_digest
from estimators.store.settings import Settings

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

UV_PLATFORMS = {
    "linux-64": "x86_64-manylinux_2_28",
    "linux-aarch64": "aarch64-manylinux_2_28",
    "osx-64": "x86_64-apple-darwin",
    "osx-arm64": "aarch64-apple-darwin",
}
# uv takes these on its command line, and not in a requirements file.
COMMAND_LINE_OPTIONS = {"--pre": "--prerelease=allow", "--trusted-host": "--allow-insecure-host"}
# Implied here: a lock always holds hashes, and an old Python always prefers wheels.
IMPLIED_OPTIONS = ("--require-hashes", "--prefer-binary")
HINT = "Check the names and pins of the pip packages, and that each has a release for this Python."


class Pip:
    """`logins` are the user's lines, whose URLs may hold the passwords that a lock leaves out."""

    def __init__(
        self, settings: Settings, prefix: Path, platform: str, options: Sequence[str] = (), logins: Sequence[str] = ()
    ) -> None:
        self._cache = Path(settings.cache, "uv")
        self._prefix = prefix
        self._platform = platform
        self._logins = [*options, *logins]
        own_index = any(option.startswith("--index-url") for option in options)
        configured = [line for line in mirrors.pip_options() if not (own_index and line.startswith("--index-url"))]
        self._options = [shlex.split(line) for line in (*configured, *options) if line not in IMPLIED_OPTIONS]

    def resolve(
        self,
        requirements: Sequence[str],
        constraints: Sequence[str] = (),
        flags: Sequence[str] = (),
        quiet: bool = False,
    ) -> list[PipPackage]:
        """What pip would add or replace to meet the requirements. What conda installed is preferred."""
        with self._files(requirements, constraints) as files:
            dry_run = ["install", "--dry-run", "--output-format=json", *files, *flags]
            changes = json.loads(self._uv("Resolving pip packages", dry_run, quiet=quiet))["changes"]
        pins = [
            f"{item['name']}=={item['version']}"
            for item in changes
            if item["action"] == "installed" and item.get("version")
        ]
        direct = [line for line in requirements if is_direct(line)]
        if not pins and not direct:
            return []
        with self._files([*pins, *direct]) as files:
            # Only `compile` reports files and hashes, and only `install` sees what conda provides.
            command = ["compile", "--no-deps", "--format=pylock.toml", files[1]]
            document = tomllib.loads(self._uv("Listing pip files", command, quiet=True))
            found = [_locked(package) for package in document.get("packages", [])]
        versions = {item["name"]: item.get("version") for item in changes if item["action"] == "installed"}
        return [package._replace(version=package.version or versions.get(package.name) or "0") for package in found]

    def install(self, packages: Sequence[PipPackage], wheels: Sequence[Path] = ()) -> None:
        lines = [*(package.requirement for package in packages), *(wheel.as_uri() for wheel in wheels)]
        refresh = [f"--refresh-package={package.name}" for package in packages if package.is_folder]
        if not lines:
            return
        with step(f"Installing {len(lines)} pip packages"), self._files(lines, constrained=False) as files:
            command = ["install", "--no-deps", *files, *refresh]
            try:
                # Online, uv would ask the index again about files that it already has.
                self._uv("Installing pip packages", [*command, "--offline"], quiet=True)
            except ToolError:
                self._uv("Installing pip packages", command)

    @contextmanager
    def requirements_file(
        self, lines: Sequence[str], constrained: bool = False, for_uv: bool = False
    ) -> Iterator[Path]:
        """A private file, because a URL in it may hold a password."""
        left_out = [*(COMMAND_LINE_OPTIONS if for_uv else []), *([] if constrained else ["--constraint"])]
        options = [" ".join([name, *map(_as_url, values)]) for name, *values in self._options if name not in left_out]
        with tempfile.TemporaryDirectory(prefix="estimators-") as folder:
            path = Path(folder, "requirements.txt")
            path.write_text(restore("\n".join([*options, *lines]), self._logins) + "\n", encoding="utf-8")
            yield path

    @contextmanager
    def _files(
        self, requirements: Sequence[str], constraints: Sequence[str] = (), constrained: bool = True
    ) -> Iterator[list[str]]:
        with self.requirements_file(requirements, constrained, for_uv=True) as path:
            limits = path.with_name("constraints.txt")
            limits.write_text("\n".join(constraints) + "\n", encoding="utf-8")
            yield ["--requirements", str(path), *(["--constraints", str(limits)] if constraints else [])]

    def _uv(self, what: str, arguments: Sequence[str], quiet: bool = False) -> str:
        from uv import find_uv_bin

        command = [find_uv_bin(), "pip", *arguments, "--python", str(self._prefix / "bin/python")]
        command += ["--python-platform", UV_PLATFORMS[self._platform], "--cache-dir", str(self._cache)]
        command += ["--index-strategy=unsafe-best-match", "--system-certs", "--color=never", "--no-progress"]
        for name, *values in self._options:
            if name in COMMAND_LINE_OPTIONS:
                command += [COMMAND_LINE_OPTIONS[name], *values]
        environment = tool_environment(self._prefix) | mirrors.network_variables()
        environment.setdefault("MACOSX_DEPLOYMENT_TARGET", "14.0")
        # Away from the user's folder, whose pyproject.toml would configure uv.
        return run_tool(what, command, environment=environment, folder="/", hint=HINT, quiet=quiet, capture=True)


def _as_url(value: str) -> str:
    """A requirements file cannot quote, but a URL can hold a path with spaces."""
    return Path(value).as_uri() if value.startswith("/") else value


def _locked(package: Mapping[str, Any]) -> PipPackage:
    """One package of a pylock.toml, less the index's URLs."""
    name, version = package["name"], package.get("version", "")
    if vcs := package.get("vcs"):
        inner = f"#subdirectory={vcs['subdirectory']}" if "subdirectory" in vcs else ""
        return PipPackage(name, version, source=redact(f"{vcs['type']}+{vcs['url']}@{vcs['commit-id']}{inner}"))
    if folder := package.get("directory"):
        path = _local_path(folder)
        return PipPackage(name, version, {".": folder_digest(path)}, path.as_uri())
    if archive := package.get("archive"):
        inner = f"#subdirectory={archive['subdirectory']}" if "subdirectory" in archive else ""
        source = redact(archive["url"]) if "url" in archive else _local_path(archive).as_uri()
        return PipPackage(name, version, _hashes([archive]), source + inner)
    return PipPackage(name, version, _hashes(package.get("wheels") or [package["sdist"]]))


def _local_path(item: Mapping[str, Any]) -> Path:
    if "path" not in item:
        return Path(unquote(urlparse(item["url"]).path))
    return Path(os.path.abspath(os.path.join("/", item["path"])))


def _hashes(files: Sequence[Mapping[str, Any]]) -> dict[str, str]:
    hashes = {}
    for file in files:
        local = "path" in file or file["url"].startswith("file:")
        path = _local_path(file)
        hashes[file.get("name", path.name)] = file_digest(path) if local else file.get("hashes", {}).get("sha256", "")
    return hashes
