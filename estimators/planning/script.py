"""Find the source directory and the entry script, and check the script without running it."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from estimators.config import legacy_mode
from estimators.errors import ConfigurationError, UnsupportedError, nearest_hint
from estimators.store import archives, kinds
from estimators.store.text_files import find_path

if TYPE_CHECKING:
    from estimators.build.lock import Lock
    from estimators.job import Packages
    from estimators.store.settings import Settings


def locate_source(source_directory: object, base: Path) -> Path:
    if source_directory == "" and legacy_mode.is_on():
        return base
    path = find_path(kinds.TEXT.check(source_directory, "source_directory"), base)
    if archives.is_archive(path):
        return archives.unpacked(path)
    if not os.path.isdir(path):
        hint = f"Give the folder that holds the script. A relative path starts at {base}."
        raise ConfigurationError(f"source_directory {str(source_directory)!r} is not a folder.", hint)
    return path


def locate_script(script: str | None, source: Path, parameter: str) -> str:
    """The script's path inside the source directory."""
    module_parameter = parameter.replace("script", "module")
    if script is None:
        hint = f"Name the Python file to run, relative to {source}, or give {module_parameter}."
        raise ConfigurationError(f"{parameter} is missing.", hint)
    path = find_path(script, source)
    path = path if path.is_relative_to(source) else path.parent.resolve() / path.name
    if not path.is_relative_to(source):
        hint = "Only that folder reaches the job, so move the script into it, or name a folder above."
        raise ConfigurationError(f"{parameter} {script!r} is outside source_directory {source}.", hint)
    if not os.path.isfile(path):
        if (module := re.fullmatch(r"(?:-m +)?(\w+(?:\.\w+)+)|-m +(\w+)", script)) and not script.endswith(".py"):
            hint = f"For a module, give {module_parameter}={module[1] or module[2]!r}."
            raise ConfigurationError(f"{parameter} {script!r} is not in {source}.", hint)
        scripts = sorted(
            str(file.relative_to(source)) for pattern in ("*.py", "*/*.py") for file in source.glob(pattern)
        )
        listed = f"It holds {', '.join(scripts[:5])}." if scripts else "It holds no Python file."
        raise ConfigurationError(f"{parameter} {script!r} is not in {source}.", nearest_hint(script, scripts, listed))
    if path.suffix in (".sh", ".R"):
        hint = "Name a .py file, or run it with ScriptRunConfig(command=...)."
        raise UnsupportedError(f"{parameter} {script!r} is not a Python script.", hint)
    return str(path.relative_to(source))


def check_syntax(source: Path, script: str, packages: Packages | None, checks: Sequence[str]) -> list[str]:
    """All that can be told before submission. The job's own Python checks again before the script starts."""
    import ast

    from estimators.build.locking import known_lock
    from estimators.build.script_report import may_provide, report
    from estimators.runtime.check import check
    from estimators.store.settings import load_settings
    from estimators.store.system import host_platform

    settings = load_settings()
    lock = packages and known_lock(packages, host_platform(), settings)
    if lock and (found := _ask_built_python(source, script, lock, settings)):
        return report(found, checks)
    listed = packages.conda if packages else ()
    specs = [f"python={lock.python_version}"] if lock else listed
    pins = (re.match(r"python[\s=]+3\.(\d+)", text) for text in specs)
    minor = next((int(pin[1]) for pin in pins if pin), sys.version_info.minor)
    parse = partial(ast.parse, feature_version=(3, min(minor, sys.version_info.minor)))
    found = check(str(source), script, parse, lambda module: not lock or may_provide(lock, module))
    if minor > sys.version_info.minor:
        found["syntax"] = []  # It may be syntax that only the job's Python knows.
    return report({**found, "python": f"3.{minor}"}, checks, certain=False)


def _ask_built_python(source: Path, script: str, lock: Lock, settings: Settings) -> dict[str, Any] | None:
    import json

    from estimators.build.prefix import COMPLETE, prefix_path
    from estimators.build.steps import run_tool, tool_environment
    from estimators.store.shipped import PACKAGE

    prefix = prefix_path(lock, settings)
    if not (prefix / COMPLETE).exists():
        return None
    command: list[str | Path] = [prefix / "bin/python", "-B", PACKAGE / "runtime/check.py", script]
    environment = tool_environment() | {"LC_ALL": "C.UTF-8"}
    return dict(
        json.loads(run_tool("Checking the script", command, environment=environment, folder=source, capture=True))
    )
