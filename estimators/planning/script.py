"""Find the source directory and the entry script, and check the script without running it."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path

from estimators.errors import ConfigurationError, UnsupportedError, nearest_hint
from estimators.job import Packages
from estimators.store import kinds
from estimators.store.text_files import find_path


def locate_source(source_directory: object, base: Path) -> Path:
    path = find_path(kinds.TEXT.check(source_directory, "source_directory"), base)
    if not os.path.isdir(path):
        hint = f"Give the folder that holds the script. A relative path starts at {base}."
        raise ConfigurationError(f"source_directory {str(source_directory)!r} is not a folder.", hint)
    return path


def locate_script(script: str | None, source: Path, parameter: str) -> str:
    """The script's path inside the source directory."""
    if script is None:
        raise ConfigurationError(f"{parameter} is missing.", f"Name the Python file to run, relative to {source}.")
    path = find_path(script, source)
    if not path.is_relative_to(source):
        hint = "Only that folder reaches the job, so move the script into it, or name a folder above."
        raise ConfigurationError(f"{parameter} {script!r} is outside source_directory {source}.", hint)
    if not os.path.isfile(path):
        scripts = sorted(
            str(file.relative_to(source)) for pattern in ("*.py", "*/*.py") for file in source.glob(pattern)
        )
        listed = f"It holds {', '.join(scripts[:5])}." if scripts else "It holds no Python file."
        raise ConfigurationError(f"{parameter} {script!r} is not in {source}.", nearest_hint(script, scripts, listed))
    if path.suffix in (".ipynb", ".sh", ".R"):
        hint = "Name a .py file, or run it with ScriptRunConfig(command=...)."
        raise UnsupportedError(f"{parameter} {script!r} is not a Python script.", hint)
    return str(path.relative_to(source))


def check_syntax(source: Path, script: str, packages: Packages | None, checks: Sequence[str]) -> list[str]:
    """What this Python can tell at once about the job's. That one checks again when it is built."""
    import ast
    import warnings

    pins = (re.match(r"python[\s=]+(3)\.(\d+)", text) for text in (packages.conda if packages else ()))
    version = next(((3, int(pin[2])) for pin in pins if pin), sys.version_info[:2])
    text = (source / script).read_bytes()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            compile(ast.parse(text, script, feature_version=min(version, sys.version_info[:2])), script, "exec")
        except (SyntaxError, ValueError) as error:
            if version > sys.version_info[:2]:
                return []
            line, cause = getattr(error, "lineno", 1), getattr(error, "msg", error)
            message = f"{script}, line {line} is not valid Python {version[0]}.{version[1]}: {cause}."
            if "syntax" in checks:
                raise ConfigurationError(message, "Mend the line, or choose a version with a newer Python.") from None
            return [message]
    return [f"{script}, line {each.lineno}: {each.message}" for each in caught] if "lint" in checks else []
