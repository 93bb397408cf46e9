"""Read pip requirements as pip does, into self-contained lines: includes inlined, paths absolute."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Iterator
from pathlib import Path

from estimators.errors import ConfigurationError, nearest_hint
from estimators.store.credentials import redact
from estimators.store.text_files import find_path, read_text

SHORT_OPTIONS = {
    "-r": "--requirement",
    "-c": "--constraint",
    "-e": "--editable",
    "-i": "--index-url",
    "-f": "--find-links",
}
VALUE_OPTIONS = (*SHORT_OPTIONS.values(), "--extra-index-url", "--trusted-host", "--no-binary", "--only-binary")
SWITCHES = ("--no-index", "--pre", "--prefer-binary", "--require-hashes")
ARCHIVE_ENDINGS = (".whl", ".zip", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")


class Requirements:
    """Packages, and the option lines that apply to them all, each in the order given."""

    def __init__(self) -> None:
        self.packages: list[str] = []
        self.options: list[str] = []
        self._open_files: list[Path] = []

    def add_file(self, path: Path, role: str) -> None:
        if path.resolve() in self._open_files:
            raise ConfigurationError(f"{path} includes itself.", "Remove the -r line that closes the circle.")
        text = read_text(path, role)
        self._open_files.append(path.resolve())
        for number, line in logical_lines(text):
            try:
                self.add_line(line, path.parent)
            except ConfigurationError as error:
                raise ConfigurationError(f"{role}: {path}, line {number}: {error.message}", error.hint) from None
        self._open_files.pop()

    def add_line(self, line: str, base: Path) -> None:
        """Relative paths start at `base`."""
        if "\n" in line.strip():
            raise ConfigurationError(f"{redact(line)!r} spans several lines.", "Give one requirement an item.")
        line = re.sub(r"(^|\s)#.*", "", line).strip()
        if line.startswith("-"):
            self._add_options(line, base)
        elif line:
            self.packages.append(_requirement(line, base))

    def _add_options(self, line: str, base: Path) -> None:
        try:
            words = shlex.split(line.replace("\\", "/"))
        except ValueError:
            raise ConfigurationError(f"{redact(line)!r} has an unclosed quote.", "Close it.") from None
        while words:
            word = words.pop(0)
            name, _, value = word.partition("=") if word.startswith("--") else (word[:2], "", word[2:])
            name = SHORT_OPTIONS.get(name, name)
            if name in SWITCHES:
                self.options.append(name)
            elif name not in VALUE_OPTIONS:
                hint = nearest_hint(name, [*VALUE_OPTIONS, *SWITCHES])
                raise ConfigurationError(f"the pip option {redact(word)!r} is not supported.", hint)
            elif not value and not words:
                raise ConfigurationError(f"the pip option {name} has no value.", "Put the value after it.")
            else:
                self._add_option(name, value or words.pop(0), base)

    def _add_option(self, name: str, value: str, base: Path) -> None:
        if name == "--editable":
            # An environment is shared and read-only, so it holds a copy.
            self.packages.append(_requirement(value if "://" in value else os.path.join(".", value), base))
        elif name == "--requirement" and "://" not in value:
            self.add_file(find_path(value, base), "-r")
        elif name == "--requirement":
            raise ConfigurationError(f"-r {redact(value)} is a URL.", "Download the file and name the copy.")
        else:
            if name in ("--constraint", "--find-links") and "://" not in value:
                value = str(_existing(value, base))
            self.options.append(shlex.join([name, value]))


def logical_lines(text: str) -> Iterator[tuple[int, str]]:
    """Numbered lines, with those that end in a backslash joined to the next."""
    start, pending = 0, ""
    for number, line in enumerate([*text.split("\n"), ""], start=1):
        start = start if pending else number
        line = re.sub(r"(^|\s)#.*", "", line).rstrip()
        if line.endswith("\\"):
            pending += line[:-1]
        else:
            yield start, pending + line
            pending = ""


def _existing(text: str, base: Path) -> Path:
    path = find_path(text, base)
    if not os.path.exists(path):
        raise ConfigurationError(f"{text!r} does not exist.", f"A relative path starts at {base}.")
    return path


def _requirement(line: str, base: Path) -> str:
    from packaging.requirements import InvalidRequirement, Requirement

    line, *hashes = re.split(r"\s+--hash[=\s]\s*", line)
    suffix = "".join(f" --hash={value}" for value in hashes)
    if re.match(r"[\w+]+://", line):
        return line + suffix
    location, extras, marker = re.fullmatch(r"(.*?)(\[[^\]]*\])?\s*(;.*)?", line).groups("")  # type: ignore[union-attr]
    looks_local = location.startswith(".") or re.search(r"[/\\]", location) or location.endswith(ARCHIVE_ENDINGS)
    if looks_local and not re.match(r"[\w.\[\], -]+@", line):
        return f"{_existing(location, base)}{extras}{' ' if marker else ''}{marker}{suffix}"
    try:
        Requirement(line)
    except InvalidRequirement:
        hint = "pip pins with '==', as in 'numpy==1.16.0'. Write one package a line or item."
        raise ConfigurationError(f"{redact(line)!r} is not a pip requirement.", hint) from None
    return line + suffix
