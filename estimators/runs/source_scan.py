"""Decide which files of a source directory go in its snapshot. This only reads."""

from __future__ import annotations

import os
import stat
import time
from collections.abc import Iterator
from pathlib import Path

from estimators.errors import ConfigurationError
from estimators.runs.ignore_rules import IgnoreRules

MAX_BYTES = 4 << 30
MAX_FILES = 200_000
NEVER = (".git", "__pycache__", ".ipynb_checkpoints")


class Source:
    """Paths are relative and use slashes. `links` are the symbolic links that stay inside the source.

    `rewritten` is what the snapshot holds in place of some files' content.
    """

    def __init__(self, root: Path, *own_folders: str | Path, scan: bool = True) -> None:
        """`own_folders` are the workspace and the cache. Without `scan`, only the rules are read."""
        self.root = root.resolve()
        if self.root in map(Path, own_folders):
            message = f"The workspace or cache {self.root} is also source_directory, so it would mix with the code."
            raise ConfigurationError(message, "Give it a folder of its own, which may be inside that one.")
        self.files: dict[str, os.stat_result] = {}
        self.folders: list[str] = []
        self.links: dict[str, str] = {}
        self.rewritten: dict[str, bytes] = {}
        self.rules = IgnoreRules(self.root)
        self.warnings = list(self.rules.warnings)
        self.scanned_ns = time.time_ns()
        self._excluded = {*map(str, own_folders), *([] if self.rules.wants_outputs else [str(self.root / "outputs")])}
        self._bytes = 0
        try:
            if scan:
                self._scan(str(self.root), "", ())
        except OSError as error:
            hint = "Make it readable, or list it in .amlignore."
            raise ConfigurationError(
                f"source_directory: cannot read {error.filename}: {error.strerror}.", hint
            ) from None

    @property
    def size(self) -> int:
        return self._bytes

    def holds(self, name: str) -> bool:
        """Whether a file or folder of the source reaches the job."""
        return os.path.exists(self.root / name) and not self.left_out_by(name)

    def python_texts(self) -> Iterator[bytes]:
        paths = (self.root / name for name in self.files if name.endswith(".py"))
        return (path.read_bytes() for path in paths if os.access(path, os.R_OK))

    def require(self, name: str, parameter: str) -> None:
        if not (part := self.left_out_by(name)):
            return
        if self.rules.ignores(part):
            message = f"{parameter} {name!r}: {self.rules.file} leaves it out of the snapshot."
            raise ConfigurationError(message, f"Add the line !/{part} to {self.rules.file}, or move the file.")
        raise ConfigurationError(f"{parameter} {name!r} is in {part}, which never goes in a snapshot.", "Move it.")

    def left_out_by(self, name: str) -> str | None:
        """The first part of a path that the snapshot leaves out."""
        for part in [*reversed(Path(name).parents), Path(name)][1:]:
            is_folder = os.path.isdir(self.root / part)
            shown = f"{part}/" if is_folder else str(part)
            if self._never_goes_in(str(self.root / part), is_folder) or self.rules.ignores(shown):
                return shown
        return None

    def _never_goes_in(self, path: str, is_folder: bool) -> bool:
        is_environment = is_folder and any(os.path.exists(f"{path}/{mark}") for mark in ("pyvenv.cfg", "conda-meta"))
        return is_environment or path.rpartition("/")[2] in NEVER or path in self._excluded

    def _scan(self, folder: str, prefix: str, followed: tuple[str, ...]) -> None:
        with os.scandir(folder) as listing:
            entries = sorted(listing, key=lambda entry: entry.name)
        for entry in entries:
            name, path = prefix + entry.name, entry.path
            is_folder = os.path.isdir(path) if entry.is_symlink() else entry.is_dir()
            if self._never_goes_in(path, is_folder) or self.rules.ignores(f"{name}/" if is_folder else name):
                continue
            if entry.is_symlink() and not self._should_follow(name, path := os.path.realpath(path), followed):
                continue
            if is_folder:
                self.folders.append(name)
                self._scan(path, name + "/", (*followed, path) if entry.is_symlink() else followed)
            elif stat.S_ISREG((status := entry.stat()).st_mode):
                self._add(name, status)

    def _should_follow(self, name: str, target: str, followed: tuple[str, ...]) -> bool:
        inner = os.path.relpath(target, self.root)
        if Path(target).is_relative_to(self.root) and not self.left_out_by(inner):
            self.links[name] = os.path.relpath(target, (self.root / name).parent)
        elif not os.path.exists(target) or any(
            Path(inner).is_relative_to(target) for inner in (str(self.root), *followed)
        ):
            self.warnings.append(f"The link {name} is broken or leads back to itself, and is left out of the snapshot.")
        else:
            self.warnings.append(f"The link {name} leads out of the snapshot, which therefore copies {target}.")
            return True
        return False

    def _add(self, name: str, status: os.stat_result) -> None:
        self.files[name] = status
        self._bytes += status.st_size
        if self._bytes > MAX_BYTES or len(self.files) > MAX_FILES:
            raise ConfigurationError(
                f"source_directory {self.root} is over the snapshot's limit of {MAX_BYTES >> 30} GiB and "
                f"{MAX_FILES:,} files. The largest so far: {self._largest()}.",
                "List them in .amlignore, and pass data as a pathlib.Path argument, which is mounted.",
            )

    def _largest(self) -> str:
        if self._bytes > MAX_BYTES:
            names = sorted(self.files, key=lambda name: -self.files[name].st_size)[:5]
            return ", ".join(f"{name} ({self.files[name].st_size / 2**20:,.0f} MiB)" for name in names)
        from collections import Counter

        counts = Counter(name.split("/")[0] for name in self.files).most_common(5)
        return ", ".join(f"{name} ({count:,} files)" for name, count in counts)
