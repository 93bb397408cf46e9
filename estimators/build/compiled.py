"""Compile the pip packages that link to an environment's own MPI and framework, once, into cached wheels.

On Linux the compiler is always conda-forge's. Its old sysroot makes a wheel that loads in any image,
where the host's compiler would tie it to the host's glibc.
"""

from __future__ import annotations

import os
import shutil
import sys
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

from estimators.build.lock import Lock, PipPackage, Recipe
from estimators.build.steps import run_tool, step, tool_environment
from estimators.config.catalogue import Entry, version_order
from estimators.config.packages import identity
from estimators.job import Packages
from estimators.store.records import digest, sole_builder
from estimators.store.settings import Settings
from estimators.store.system import usable_cores

if TYPE_CHECKING:
    from estimators.build.pip import Pip

COMPILED = ("horovod", "mpi4py")
LINKED_TO = ("python", "mpi", "tensorflow", "torch", "mxnet", "nccl", "cudatoolkit")
TOOLS = ("libxcrypt", "make", "cmake<4", "patchelf")
TRIPLES = {"linux-64": "x86_64-conda-linux-gnu", "linux-aarch64": "aarch64-conda-linux-gnu"}
HINT = "Choose a version from the framework's own period, or use the catalogue entry's."


def recipes_for(lock: Lock, entry: Entry | None) -> dict[str, Recipe]:
    old = version_order(lock.python_version) < [3, 8]
    compiler = f"gxx_{lock.platform}={7 if old else 11}"
    recipes = {p.name: Recipe(compiler) for p in lock.pip if p.name in COMPILED and not p.has_wheel}
    if "horovod" in recipes and entry and entry.horovod:
        recipes["horovod"] = Recipe(entry.horovod.compiler or compiler, entry.horovod.variables)
    elif "horovod" in recipes:
        present = set(map(identity, lock.versions()))
        frameworks = {"TENSORFLOW": "tensorflow", "PYTORCH": "torch", "MXNET": "mxnet"}
        switches = [f"WITH{'' if name in present else 'OUT'}_{word}" for word, name in frameworks.items()]
        variables = {f"HOROVOD_{switch}": "1" for switch in (*switches, "WITH_MPI", "WITHOUT_GLOO")}
        recipes["horovod"] = Recipe(compiler, variables | {"CFLAGS": "-g0 -w"})
    return recipes


def compiled_wheels(prefix: Path, lock: Lock, pip: Pip, settings: Settings) -> list[Path]:
    linked = [file.file for file in lock.conda if identity(file.name) in LINKED_TO]
    linked += [f"{package.name} {package.version}" for package in lock.pip if identity(package.name) in LINKED_TO]
    wheels: list[Path] = []
    for package in (package for package in lock.pip if package.name in lock.compiled):
        recipe = lock.compiled[package.name]
        folder = Path(settings.cache, "wheels", digest([package, recipe, linked, lock.platform]))
        with sole_builder(folder, f"the same {package.name} wheel"):
            if not folder.exists():
                with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
                    _compile(package, recipe, prefix, lock, pip, settings, Path(scratch)).rename(folder)
        wheels += folder.glob("*.whl")
    return wheels


def _compile(
    package: PipPackage, recipe: Recipe, prefix: Path, lock: Lock, pip: Pip, settings: Settings, scratch: Path
) -> Path:
    """Return a folder that holds the wheel."""
    environment = tool_environment(prefix) | {"MAKEFLAGS": f"-j{usable_cores()}"} | dict(recipe.variables)
    tools = _toolchain(recipe, lock.platform, settings) if lock.platform in TRIPLES else None
    if tools:
        cc, cxx = (f"{tools}/bin/{TRIPLES[lock.platform]}-{name}" for name in ("gcc", "g++"))
        environment |= {"CC": cc, "CXX": cxx, "OMPI_CC": cc, "OMPI_CXX": cxx, "MPICH_CC": cc, "MPICH_CXX": cxx}
        environment |= {
            "PATH": f"{prefix}/bin:{tools}/bin:{os.environ.get('PATH', os.defpath)}",
            "LDSHARED": f"{cc} -pthread -shared",
            "LDCXXSHARED": f"{cxx} -pthread -shared",
            "CPATH": f"{prefix}/include:{tools}/include",
        }
    title = f"Compiling {package.name} {package.version}"
    with step(f"{title}, which takes minutes and is done once"), pip.requirements_file([package.requirement]) as file:
        command: list[str | Path] = [prefix / "bin/python", "-m", "pip", "wheel", "--no-deps", "--no-build-isolation"]
        command += ["--no-cache-dir", "--wheel-dir", scratch / "built", "--requirement", file]
        run_tool(title, command, environment=environment, folder=scratch, hint=HINT)
    return _relocatable(scratch, tools / "bin/patchelf") if tools else scratch / "built"


def _toolchain(recipe: Recipe, platform: str, settings: Settings) -> Path:
    from estimators.build.locking import lock_for
    from estimators.build.prefix import ensure_prefix

    compiler = recipe.compiler.replace("linux-64", platform)
    packages = Packages([compiler, f"sysroot_{platform}=2.17", *TOOLS])
    return ensure_prefix(lock_for(packages, platform, settings), settings, for_tools=True).path


def _relocatable(scratch: Path, patchelf: Path) -> Path:
    """Make the wheel's libraries look in whichever prefix holds them, not the one that built them."""
    (wheel,) = (scratch / "built").glob("*.whl")
    run_tool(
        "Unpacking the wheel", [sys.executable, "-m", "wheel", "unpack", "-d", scratch / "open", wheel], quiet=True
    )
    (root,) = (scratch / "open").iterdir()
    for library in root.rglob("*.so"):
        # From lib/pythonX.Y/site-packages/FOLDERS up to lib.
        search = "$ORIGIN" + "/.." * (len(library.relative_to(root).parts) + 1)
        run_tool("Setting a library's search path", [patchelf, "--force-rpath", "--set-rpath", search, library])
    shutil.rmtree(scratch / "built")
    (scratch / "built").mkdir()
    run_tool("Packing the wheel", [sys.executable, "-m", "wheel", "pack", "-d", scratch / "built", root], quiet=True)
    return scratch / "built"
