"""Compile the pip packages that link to an environment's own MPI and framework, once, into cached wheels.

On Linux the compiler is always conda-forge's. Its old sysroot makes a wheel that loads in any image,
where the host's compiler would tie it to the host's glibc.
"""

from __future__ import annotations

import os
import re
import shutil
import sys
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

from estimators.build import mirrors
from estimators.build.lock import Lock, PipPackage, Recipe
from estimators.build.steps import pack_wheel, run_tool, step, tool_environment
from estimators.config.catalogue import Entry, Horovod, version_order
from estimators.config.packages import Package, identity, parse_all
from estimators.config.support import HOROVOD_LIMITS, too_new_for_horovod
from estimators.errors import BuildError
from estimators.job import Packages
from estimators.runtime.system import usable_cores
from estimators.store.records import digest, sole_builder
from estimators.store.settings import Settings

if TYPE_CHECKING:
    from estimators.build.pip import Pip

# Later ones lack parts of distutils that these projects' setup.py files use.
LAST_SETUPTOOLS = "setuptools<74"
SHELL_FLAGS = re.compile(r"(C|CXX|CPP|LD)FLAGS|MPI(CC|CXX)|HOROVOD_.*")
HOROVOD_FRAMEWORKS = {"TENSORFLOW": "tensorflow", "PYTORCH": "torch", "MXNET": "mxnet"}
TOOLS = ("libxcrypt", "make", "cmake<4", "patchelf")
TRIPLES = {"linux-64": "x86_64-conda-linux-gnu", "linux-aarch64": "aarch64-conda-linux-gnu"}
HINT = "Choose a version from the framework's own period, or use the catalogue entry's."


def recipes_for(lock: Lock, entry: Entry | None) -> dict[str, Recipe]:
    """The user's Horovod is built as the entries' are, so an equal one shares their wheel."""
    # A compiler of the Python's period, which is the framework's too.
    compiler = f"gxx_{lock.platform}={7 if version_order(lock.python_version) < [3, 8] else 12}"
    sources = {package.name: package for package in lock.pip if not package.has_wheel}
    recipes = {}
    if horovod := sources.get("horovod"):
        own = (entry and entry.horovod) or Horovod(horovod.version)
        recipes["horovod"] = Recipe(
            own.compiler or compiler, _horovod_variables(horovod, lock, entry) | {**own.variables}
        )
    if mpi4py := sources.get("mpi4py"):
        recipes["mpi4py"] = Recipe(compiler, _mpi4py_variables(mpi4py, lock))
    return recipes


def _mpi4py_variables(mpi4py: PipPackage, lock: Lock) -> dict[str, str]:
    if version_order(mpi4py.version) < [3, 0, 1] and version_order(lock.versions().get("openmpi", "")) >= [4]:
        # Open MPI 4 dropped these two, and later releases of mpi4py put the null type in their place.
        return {"CFLAGS": "-DMPI_LB=MPI_DATATYPE_NULL -DMPI_UB=MPI_DATATYPE_NULL"}
    return {}


def _horovod_frameworks(horovod: PipPackage, lock: Lock, entry: Entry | None) -> set[str]:
    """One framework that fails to compile fails the wheel, so only those that can work are tried."""
    present = [Package(name, name, f"=={version}") for name, version in lock.versions().items()]
    too_new = [] if horovod.source else too_new_for_horovod(present)
    frameworks = {each.identity for each in present} - {each.identity for each in too_new}
    if entry and entry.horovod and entry.horovod.version == horovod.version:
        frameworks &= {each.identity for each in parse_all(entry.conda, entry.pip)}
    return frameworks


def _horovod_variables(horovod: PipPackage, lock: Lock, entry: Entry | None) -> dict[str, str]:
    frameworks = _horovod_frameworks(horovod, lock, entry)
    switches = [f"WITH{'' if name in frameworks else 'OUT'}_{word}" for word, name in HOROVOD_FRAMEWORKS.items()]
    variables = {f"HOROVOD_{switch}": "1" for switch in (*switches, "WITH_MPI", "WITHOUT_GLOO")}
    # Debug information only slows the build. The sources count on <stdexcept> without including it.
    version = version_order(horovod.version)
    if version < [0, 20]:
        return variables | {"CFLAGS": "-g0 -w -include stdexcept"}
    # CMake puts -g last, and only GCC's -gtoggle cancels it from any position.
    no_debug = "-gtoggle " if lock.platform in TRIPLES else ""
    variables["CXXFLAGS"] = f"{no_debug}-w -include stdexcept"
    # With any MAKEFLAGS, 0.20 writes a command line that CMake rejects.
    return variables | ({"MAKEFLAGS": ""} if version < [0, 21] else {})


def compiled_wheels(prefix: Path, lock: Lock, pip: Pip, settings: Settings) -> list[Path]:
    wheels: list[Path] = []
    for package in lock.pip:
        if package.name not in lock.compiled:
            continue
        recipe = lock.compiled[package.name]
        folder = Path(settings.cache, "wheels", digest([package, recipe, _linked_to(package, lock), lock.platform]))
        with sole_builder(folder, f"the same {package.name} wheel"):
            if not folder.exists():
                with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
                    _compile(package, prefix, lock, pip, settings, Path(scratch)).rename(folder)
        wheels += folder.glob("*.whl")
    return wheels


def _linked_to(package: PipPackage, lock: Lock) -> list[str]:
    """What a wheel is tied to. Environments that agree on these share it."""
    identities = {"python", "mpi"}
    if package.name == "horovod":
        variables = lock.compiled[package.name].variables
        frameworks = {name for word, name in HOROVOD_FRAMEWORKS.items() if f"HOROVOD_WITH_{word}" in variables}
        if not frameworks:
            limits = " or ".join(f"'{name}{HOROVOD_LIMITS[name]}'" for name in ("tensorflow", "torch"))
            raise BuildError(
                "Horovod has no framework here that it can be compiled for.", f"Add {limits}, or leave horovod out."
            )
        identities |= {*frameworks, "nccl", "cudatoolkit"}
    linked = [file.file for file in lock.conda if identity(file.name) in identities]
    return linked + [f"{each.name} {each.version}" for each in lock.pip if identity(each.name) in identities]


def _compile(package: PipPackage, prefix: Path, lock: Lock, pip: Pip, settings: Settings, scratch: Path) -> Path:
    """Return a folder that holds the wheel."""
    recipe = lock.compiled[package.name]
    tools = _toolchain(recipe, lock.platform, settings) if lock.platform in TRIPLES else None
    environment = _build_variables(prefix, tools, lock) | dict(recipe.variables)
    wheel: list[str | Path] = [prefix / "bin/python", "-m", "pip", "wheel", "--no-deps", "--no-cache-dir"]
    if package.name == "horovod":
        wheel.append("--no-build-isolation")  # Its build imports the framework.
    else:
        limits = scratch / "constraints.txt"
        limits.write_text(f"{LAST_SETUPTOOLS}\n", encoding="utf-8")
        environment |= dict.fromkeys(("PIP_CONSTRAINT", "PIP_BUILD_CONSTRAINT"), limits.as_uri())
    title = f"Compiling {package.name} {package.version}"
    with step(f"{title}, which is done once"), pip.requirements_file([package.requirement]) as file:
        command = [*wheel, "--wheel-dir", scratch / "built", "--requirement", file]
        run_tool(title, command, environment=environment, folder=scratch, hint=HINT)
    return _relocatable(scratch, tools / "bin/patchelf") if tools else scratch / "built"


def _build_variables(prefix: Path, tools: Path | None, lock: Lock) -> dict[str, str]:
    """The shell's own compiler flags are left out: they are in no key, and the wheel is shared."""
    inherited = tool_environment(prefix) | mirrors.network_variables()
    variables = {name: value for name, value in inherited.items() if not SHELL_FLAGS.fullmatch(name)}
    variables["MAKEFLAGS"] = f"-j{usable_cores()}"
    cc, cxx = "cc", "c++"
    if tools:
        cc, cxx = (f"{tools}/bin/{TRIPLES[lock.platform]}-{name}" for name in ("gcc", "g++"))
        variables |= {
            "PATH": f"{prefix}/bin:{tools}/bin:{os.environ.get('PATH', os.defpath)}",
            "LDSHARED": f"{cc} -pthread -shared",
            "LDCXXSHARED": f"{cxx} -pthread -shared",
            "CPATH": f"{prefix}/include:{tools}/include",
        }
    if lock.conda_file("cudatoolkit"):
        # PyPI's tensorflow-gpu imports only if it finds conda's CUDA.
        variables["LD_LIBRARY_PATH"] = ":".join(filter(None, [f"{prefix}/lib", variables.get("LD_LIBRARY_PATH")]))
    return variables | {"CC": cc, "CXX": cxx, "OMPI_CC": cc, "OMPI_CXX": cxx, "MPICH_CC": cc, "MPICH_CXX": cxx}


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
    return pack_wheel(root, scratch / "built")
