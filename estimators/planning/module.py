"""Find a module that is a job's entry point."""

from __future__ import annotations

import os
from collections.abc import Sequence

from estimators.errors import ConfigurationError, nearest_hint
from estimators.job import OwnPackage
from estimators.runs.source_scan import Source

SRC = OwnPackage(None, ["src"])


def require_module_name(module: str, parameter: str) -> None:
    # Python runs a module whose file has a hyphen, although no import statement can name it.
    if module.endswith(".py") or not all(part.replace("-", "_").isidentifier() for part in module.split(".")):
        hint = "Give what would follow `python -m`, as in 'package.train'. Its arguments have their own parameter."
        raise ConfigurationError(f"{parameter} {module!r} is not a module's name.", hint)
    if module.startswith("-"):
        raise ConfigurationError(f"{parameter} {module!r} starts with a dash.", "Leave out the -m.")


def locate_module(
    module: str, snapshot: Source, own: Sequence[OwnPackage], parameter: str
) -> tuple[str | None, list[OwnPackage]]:
    """The module's file, or None for one that the environment must provide, and the packages that it needs."""
    stem, top = module.replace(".", "/"), module.partition(".")[0]
    roots = [".", *(root for package in own for root in package.roots)]
    for root in dict.fromkeys([*roots, "src"]):
        for name in (os.path.normpath(f"{root}/{stem}{ending}") for ending in ("/__main__.py", ".py")):
            if (snapshot.root / name).is_file():
                snapshot.require(name, parameter)
                return name, list(own) if root in roots else [*own, SRC]
    for root in dict.fromkeys([*roots, "src"]):
        if (snapshot.root / root / top / "__init__.py").is_file():
            files = sorted((snapshot.root / root / top).rglob("*.py"))
            stems = (str(path.relative_to(snapshot.root / root))[:-3].removesuffix("/__main__") for path in files)
            modules = [each.replace("/", ".") for each in stems if not each.endswith("__init__")]
            hint = nearest_hint(module, modules, f"It has {', '.join(modules[:5]) or 'no module to run'}.")
            problem = "has no __main__.py" if (snapshot.root / root / stem).is_dir() else f"is not in the package {top}"
            raise ConfigurationError(f"{parameter} {module!r} {problem}.", hint)
    return None, list(own)
