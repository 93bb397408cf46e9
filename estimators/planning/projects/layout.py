"""Where a project keeps its packages, and whether they can be imported with no build."""

from __future__ import annotations

import os
import re
from pathlib import Path

from estimators.job import OwnPackage
from estimators.planning.projects.pyproject import FILE, Project
from estimators.runs.source_scan import Source

COPYING_BACKENDS = ("setuptools", "hatchling", "flit_core", "pdm", "poetry", "uv_build")
# Tables whose presence means that a build compiles, generates or renames something.
BUILD_STEPS = (
    "setuptools.ext-modules",
    "setuptools.cmdclass",
    "setuptools-rust",
    "setuptools_scm.version_file",
    "setuptools_scm.write_to",
    "hatch.build.hooks",
    "hatch.build.targets.wheel.hooks",
    "hatch.build.targets.wheel.force-include",
    "pdm.version.write_to",
    "poetry.build",
)
VERSION = re.compile(rb"""(?m)^(?:__version__|VERSION)\s*(?::[^=\n]+)?=\s*['"]v?(\d[\w.+!]*)['"]""")
ENTRY_POINT = re.compile(r"[\w.]+\s*:\s*[\w.]+\s*(\[.*\])?")


def why_installed(project: Project, snapshot: Source) -> str | None:
    """What keeps a project from being imported straight from the snapshot."""
    if os.path.relpath(project.root / FILE, snapshot.root) not in snapshot.files:
        return "is not in the snapshot"
    if not project.lists_its_dependencies:
        return "does not list its dependencies under [project]"
    backend = project.document.table("build-system").get("build-backend", "setuptools")
    if not backend.startswith(COPYING_BACKENDS):
        return f"is built by {backend}"
    if step := next((path for path in BUILD_STEPS if _has(project, path)), None):
        return f"has a build step, tool.{step}"
    setup = project.root / "setup.py"
    if backend.startswith("setuptools") and setup.is_file() and b"setup()" not in setup.read_bytes():
        return "has a setup.py"
    places = project.document.table("tool", "setuptools", "package-dir")
    folders = {name.replace(".", "/"): Path(places.get(name, "")) for name in places.values if name}
    if not all(f"/{folder}".endswith(f"/{name}") for name, folder in folders.items()):
        return "renames a folder in tool.setuptools.package-dir"
    return None


def own_package(project: Project, snapshot: Source) -> OwnPackage:
    folders = [project.root / name for name in dict.fromkeys(_declared_roots(project) or [_usual_root(project)])]
    metadata, groups = project.metadata, project.metadata.table("entry-points")
    tables = {name: groups.table(name) for name in groups.values} | {"console_scripts": metadata.table("scripts")}
    entry_points = {group: {name: each.get(name, "") for name in each.values} for group, each in tables.items() if each}
    for name, target in entry_points.get("console_scripts", {}).items():
        if not re.fullmatch(r"\w[\w.+-]*", name) or not ENTRY_POINT.fullmatch(target.strip()):
            raise metadata.error(f"scripts.{name}", "is not a command", 'Write train = "package.module:function".')
    roots = [os.path.relpath(folder, snapshot.root) for folder in folders]
    folder = os.path.relpath(project.root, snapshot.root)
    return OwnPackage(project.name, roots, _version(project, folders), entry_points, folder)


def _has(project: Project, path: str) -> bool:
    *tables, key = path.split(".")
    return key in project.document.table("tool", *tables).values


def _declared_roots(project: Project) -> list[str]:
    tool = project.document.table("tool")
    setuptools, uv = tool.table("setuptools"), tool.table("uv", "build-backend")
    places = setuptools.table("package-dir")
    # The folder of the package a.b is two below its root.
    roots = [os.path.join(places.get(name, ""), *[".."] * len(re.findall(r"[^.]+", name))) for name in places.values]
    if isinstance(setuptools.values.get("packages"), dict):
        roots += setuptools.table("packages", "find").texts("where")
    for hatch in (tool.table("hatch", "build"), tool.table("hatch", "build", "targets", "wheel")):
        roots += [str(Path(name).parent) for name in hatch.texts("packages")]
        roots += [str(name) for name in hatch.values.get("sources", ())]
    roots += [each.get("from", ".") for each in tool.table("poetry").tables("packages")]
    named = ((uv, "module-root"), (tool.table("pdm", "build"), "package-dir"))
    return roots + [table.get(key, "") for table, key in named if key in table.values]


def _usual_root(project: Project) -> str:
    """src/ is not the root where it is itself the package, or where the package is beside it."""
    module, src = project.name.replace("-", "_"), project.root / "src"
    is_flat = any((project.root / name).is_file() for name in (f"{module}/__init__.py", "src/__init__.py"))
    return "src" if (src / module).is_dir() or (src.is_dir() and not is_flat) else "."


def _version(project: Project, roots: list[Path]) -> str:
    """A dynamic version is read from the code if it is written there, and is otherwise 0."""
    if version := project.metadata.get("version", ""):
        if not re.fullmatch(r"v?\d[\w.+!-]*", version):
            raise project.metadata.error("version", "is not a version", 'Write version = "1.0".')
        return version.replace("-", ".")
    tool, module = project.document.table("tool"), project.name.replace("-", "_")
    attribute = tool.table("setuptools", "dynamic", "version").get("attr", f"{module}.__version__")
    stem = attribute.rpartition(".")[0].replace(".", "/")
    files = [project.root / tool.table(name, "version").get("path", "") for name in ("hatch", "pdm")]
    files += [root / f"{stem}{ending}" for root in roots for ending in ("/__init__.py", ".py")]
    found = (VERSION.search(path.read_bytes()) for path in files if path.is_file())
    return next((match[1].decode() for match in found if match), "0")
