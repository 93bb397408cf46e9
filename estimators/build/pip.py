"""Resolve and install pip packages with uv, beside whatever conda has put in the prefix."""

from __future__ import annotations

import json
import re
import tempfile
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from estimators.build import mirrors
from estimators.build.includes import download
from estimators.build.lock import PipPackage
from estimators.build.pip_options import (
    COMMAND_LINE_OPTIONS,
    DEFAULT_STRATEGY,
    effective_options,
    index_project,
    values_of,
)
from estimators.build.pylock import read_pylock
from estimators.build.sources import folder_digest, git_variables, with_ssh_user
from estimators.build.steps import NETWORK_HINT, ToolError, run_tool, step, tool_environment
from estimators.config.packages import is_direct, pip_package
from estimators.config.requirements import INDEX_STRATEGY, OVERRIDE, local_path, location_of
from estimators.errors import BuildError
from estimators.store.credentials import expand, redact, restore
from estimators.store.settings import Settings

UV_PLATFORMS = {
    "linux-64": "x86_64-manylinux_2_28",
    "linux-aarch64": "aarch64-manylinux_2_28",
    "osx-64": "x86_64-apple-darwin",
    "osx-arm64": "aarch64-apple-darwin",
}
# With any of these, the packages of a catalogue entry may be out of reach.
NARROWING_OPTIONS = ("--index-url", "--no-index", "--only-binary", "--no-binary")
# The second form is for a package that is already in uv's cache.
DIRECT_CHANGE = re.compile(r" \+ ([\w.-]+)(?: @ (.+)|==\S+ \(from (.+)\))")
# Old projects' setup.py files use parts of setuptools that its later releases lack.
NEEDS_OLD_SETUPTOOLS = re.compile(r"No module named '(pkg_resources|distutils\.\w+|setuptools\.\w+)")
OLD_SETUPTOOLS = "setuptools<72"
HINT = "Check the names and pins of the pip packages, and that each has a release for this Python."
OTHER_HINTS = (
    ("Git operation failed", "Check that `git ls-remote URL` works in your shell with no prompt, and the revision."),
    ("error sending request|tunnel error|Proxy Authentication|invalid peer certificate", NETWORK_HINT),
)


class Pip:
    """`logins` are the user's lines, whose URLs may hold the passwords that a lock leaves out."""

    def __init__(
        self, settings: Settings, prefix: Path, platform: str, options: Sequence[str] = (), logins: Sequence[str] = ()
    ) -> None:
        self._settings = settings
        self._prefix = prefix
        self._platform = platform
        self._logins = [*options, *logins]
        self._lines = options
        self._options = effective_options(options)
        self.is_narrowed = any(option.startswith(NARROWING_OPTIONS) for option in options)

    def resolve(
        self,
        requirements: Sequence[str],
        constraints: Sequence[str] = (),
        flags: Sequence[str] = (),
        provided: Mapping[str, str | None] = {},
    ) -> list[PipPackage]:
        """What pip would add or replace to meet the requirements. What conda installed is preferred.

        `provided` packages count as present, at the version given or else at any.
        """
        messages: list[str] = []
        with self.requirements_file(requirements, for_uv=True) as file:
            stand_ins = [_stand_in(name, version, file.parent) for name, version in provided.items() if version]
            limits = [self._for_file(line) for line in constraints] + stand_ins
            excluded = [name for name, version in provided.items() if not version]
            command = ["install", "--dry-run", "--output-format=json", "--requirements", str(file), *flags]
            if project := self._index_project(file.parent):
                command += ["--requirements", project]
            overrides = [self._for_file(line) for line in values_of(OVERRIDE, self._lines)]
            for option, lines in {"constraints": limits, "excludes": excluded, "overrides": overrides}.items():
                if lines:
                    command += [f"--{option}", _write(file.with_name(f"{option}.txt"), lines).as_uri()]
            changes = json.loads(self._uv("Resolving pip packages", command, quiet=True, messages=messages))["changes"]
        versions = {item["name"]: item.get("version") for item in changes if item["action"] == "installed"}
        # Only uv's messages say which packages, dependencies among them, came from a path or a URL.
        sources = {match[1]: match[2] or match[3] for match in map(DIRECT_CHANGE.fullmatch, messages) if match}
        asked = [*requirements, *constraints]
        sources = {name: with_ssh_user(url, asked) for name, url in sources.items()}
        names = [name for name in versions if name not in provided]
        pins = [f"{name} @ {sources[name]}" if name in sources else f"{name}=={versions[name]}" for name in names]
        if not pins:
            return []
        with self.requirements_file(pins, for_uv=True) as file:
            # Only `compile` reports files and hashes, and only `install` sees what conda provides.
            command = ["compile", "--no-deps", "--format=pylock.toml", str(file)]
            if project := self._index_project(file.parent, set(names) - set(sources)):
                command.append(project)
            listing = self._uv("Listing pip files", command, quiet=True)
        hashes = {each.name: each.hashes for each in map(pip_package, (*constraints, *requirements)) if each.hashes}
        # A URL goes into the lock as it was written, since a variable in it may hold a token.
        written = {redact(expand(url)): redact(url) for url in map(location_of, filter(is_direct, requirements))}
        locked = []
        for each in read_pylock(listing, hashes):
            source = with_ssh_user(each.source or "", asked)
            version = each.version or versions[each.name] or "0"
            locked.append(each._replace(version=version, source=written.get(source, source) or None))
        return locked

    def install(
        self, packages: Sequence[PipPackage], wheels: Sequence[Path] = (), public: Collection[str] = ()
    ) -> None:
        """`public` packages come from the machine's own indexes if the user's options leave no other way."""
        if not packages and not wheels:
            return
        with step(f"Installing {len(packages) + len(wheels)} pip packages"):
            if self.is_narrowed and (common := [package for package in packages if package.name in public]):
                try:
                    self._install(common, quiet=True)
                except ToolError:
                    Pip(self._settings, self._prefix, self._platform)._install(common)
                packages = [package for package in packages if package not in common]
            self._install(packages, wheels)

    def require_access(self, name: str) -> None:
        """uv reports a package as missing when an index refuses the login, so the indexes are asked directly."""
        for option, *values in self._options:
            if option.endswith("index-url") and values[0].startswith("http") and "@" in values[0]:
                try:
                    download(f"{expand(values[0]).rstrip('/')}/{name}/", 1)
                except OSError as error:
                    if getattr(error, "code", None) == 401:
                        message = f"The index {redact(values[0])} refused the request for {name}: {error}"
                        raise BuildError(message, "Check the user and the password in its URL.") from None

    @contextmanager
    def requirements_file(self, lines: Sequence[str], for_uv: bool = False) -> Iterator[Path]:
        """A private file, because a URL in it may hold a password."""
        kept = effective_options(self._lines, for_uv)
        options = [" ".join([name, *(_as_url(expand(value)) for value in values)]) for name, *values in kept]
        with tempfile.TemporaryDirectory(prefix="estimators-") as folder:
            yield _write(Path(folder, "requirements.txt"), [*options, *map(self._for_file, lines)])

    def _install(self, packages: Sequence[PipPackage], wheels: Sequence[Path] = (), quiet: bool = False) -> None:
        lines = [*(package.requirement for package in packages), *(wheel.as_uri() for wheel in wheels)]
        if not lines:
            return
        folders = [_unchanged(package) for package in packages if package.is_folder]
        with self.requirements_file(lines, for_uv=True) as file:
            command = ["install", "--no-deps", "--requirements", str(file)]
            command += [f"--reinstall-package={name}" for name in folders]
            if project := self._index_project(file.parent, [each.name for each in packages if not each.source]):
                command += ["--requirements", project]
            try:
                # Online, uv would ask the index again about files that it already has.
                self._uv("Installing pip packages", [*command, "--offline"], quiet=True)
            except ToolError:
                self._uv("Installing pip packages", command, quiet)

    def _index_project(self, folder: Path, names: Collection[str] | None = None) -> str | None:
        """Write the file that ties these packages to their indexes, if any is tied to one."""
        lines = index_project(self._lines, names)
        return str(_write(folder / "pyproject.toml", lines)) if lines else None

    def _for_file(self, line: str) -> str:
        if line.startswith("/"):
            return _as_url(location_of(line)) + line.removeprefix(location_of(line))
        if "git+" in line:
            return redact(expand(line))  # git gets its login by variable.
        return restore(expand(line), map(expand, self._logins))

    def _uv(self, what: str, arguments: Sequence[str], quiet: bool = False, messages: list[str] | None = None) -> str:
        from uv import find_uv_bin

        command = [find_uv_bin(), "pip", *arguments, "--python", str(self._prefix / "bin/python")]
        command += ["--python-platform", UV_PLATFORMS[self._platform], "--cache-dir", f"{self._settings.cache}/uv"]
        strategy = [DEFAULT_STRATEGY, *values_of(INDEX_STRATEGY, self._lines)][-1]
        command += [f"--index-strategy={strategy}", "--system-certs", "--color=never", "--no-progress"]
        for name, *values in self._options:
            if name in COMMAND_LINE_OPTIONS:
                command += [COMMAND_LINE_OPTIONS[name], *values]
        environment = tool_environment(self._prefix) | mirrors.network_variables() | git_variables(self._logins)
        environment = {"MACOSX_DEPLOYMENT_TARGET": "14.0", **environment, "UV_NO_WRAP": "1"}
        # Away from the user's folder, whose pyproject.toml would configure uv.
        options: dict[str, Any] = {"environment": environment, "folder": "/", "hint": HINT, "messages": messages}
        try:
            return run_tool(what, command, quiet=quiet, capture=True, **options)
        except ToolError as error:
            if not NEEDS_OLD_SETUPTOOLS.search(error.output):
                hint = next((hint for pattern, hint in OTHER_HINTS if re.search(pattern, error.output)), HINT)
                raise ToolError(what, error.output, hint) from None
        with tempfile.TemporaryDirectory(prefix="estimators-") as folder:
            command += ["--build-constraints", _write(Path(folder, "limits.txt"), [OLD_SETUPTOOLS]).as_uri()]
            return run_tool(what, command, quiet=quiet, capture=True, **options)


def _write(path: Path, lines: Sequence[str]) -> Path:
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")
    return path


def _as_url(value: str) -> str:
    """A requirements file cannot quote, but a URL can hold a path with spaces."""
    return Path(value).as_uri() if value.startswith("/") else value


def _unchanged(package: PipPackage) -> str:
    """The name of a package that is installed from a folder, which has no hash for uv to check."""
    folder = local_path(package.source or "")
    if folder is None or folder_digest(folder) != package.files["."]:
        raise BuildError(f"{folder} has changed since {package.name} was locked.", "Submit the job again.")
    return package.name


def _stand_in(name: str, version: str, folder: Path) -> str:
    """A constraint that makes uv take an empty wheel for a package."""
    import zipfile

    stem = f"{name.replace('-', '_')}-{version}"
    path = folder / f"{stem}-py3-none-any.whl"
    with zipfile.ZipFile(path, "w") as wheel:
        wheel.writestr(f"{stem}.dist-info/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")
    return f"{name} @ {path.as_uri()}"
