"""The pip half of a solve, on top of the conda half."""

from __future__ import annotations

import re
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from estimators.build.lock import CUDA_PACKAGE, Lock, PipPackage
from estimators.build.pip import Pip
from estimators.build.prefix import ensure_prefix
from estimators.build.problem import BUILD_TOOLS, Problem
from estimators.build.steps import QUOTED_LINES, ToolError, say, step
from estimators.config.catalogue import version_order
from estimators.config.packages import Package, identity, normalise, pip_package
from estimators.errors import BuildError
from estimators.store.system import host_platform

LAST_RETIRED_MINOR = 9
# Python 3.N was retired in about 2016 + N.
RETIREMENT_BASE_YEAR = 2016
# Distributions that install the same files. Whichever the environment has meets a need for another.
TWINS = {
    "tensorflow": ("tensorflow", "tensorflow-cpu", "tensorflow-gpu"),
    "cntk": ("cntk", "cntk-gpu"),
    "cupy": ("cupy",),
}
# What other packages ask for of the SDK that the job's own runtime stands in for.
VENDOR_SDK = [f"azureml-{part}" for part in ("core", "dataprep", "dataset-runtime", "defaults", "mlflow", "sdk")]
NO_WHEELS = re.compile(r"([A-Za-z0-9][\w.-]*)[^\s]* (?:has|have) no usable wheels|Wheels are required for `([\w.-]+)`")
UNDATED = re.compile(r"([\w.-]+?)-\d\S* is missing an upload date")
NOT_FOUND = re.compile(r"([\w.-]+) was not found in the package registry")
TOO_NEW = re.compile(r"`([\w.-]+)` was filtered by `exclude-newer")


def solve_pip(problem: Problem, lock: Lock) -> list[PipPackage]:
    _apply_markers(problem, lock)
    if not problem.packages.pip:
        return []
    with step(f"Resolving pip packages: {', '.join(problem.packages.pip)}"), _pip_for(problem, lock) as (pip, flags):
        try:
            return PipSolver(problem, lock, pip, flags).solve()
        except ToolError as error:
            if error.output.count("\n") >= QUOTED_LINES:
                say(error.output)  # The error quotes only the end.
            for name in NOT_FOUND.findall(error.output):
                pip.require_access(name)
            raise


class PipSolver:
    def __init__(self, problem: Problem, lock: Lock, pip: Pip, flags: Sequence[str]) -> None:
        self._problem, self._lock, self._pip, self._flags = problem, lock, pip, flags
        self._wanted = [pip_package(text) for text in problem.packages.pip]
        self._limits = problem.entry_constraints
        base = problem.base
        self._locked = list(base.pip if base else ())
        self._another_python = base is not None and base.python_version != lock.python_version
        self._is_entry = problem.entry is not None and base is None
        self._date = problem.entry.period if problem.entry and self._is_entry else problem.packages.as_of
        self._undated = {*BUILD_TOOLS, *(package.name for package in self._locked)}
        self._undated |= {each.name for each in (*problem.wanted, *problem.user_constraints) if each.is_pinned}
        if not self._is_entry:
            self._undated |= {package.name for package in self._wanted if problem.is_foundation(package)}

    def solve(self) -> list[PipPackage]:
        if self._problem.base and self._locked and not self._another_python:
            try:
                return self._with_hashes(self._holding_the_lock(self._problem.base))
            except ToolError as error:
                if self._pip.is_narrowed:
                    say(error.output)  # Afresh, uv may only miss the entry's packages, which hides this reason.
                say("  the entry's locked pip packages do not fit these; resolving afresh")
        return self._with_hashes(self._resolve(self._wanted))

    def _holding_the_lock(self, base: Lock) -> list[PipPackage]:
        problem = self._problem
        from_conda = {identity(file.name) for file in self._lock.conda if file not in base.conda}
        # Asking for `tensorflow` on an entry that has `tensorflow-cpu` changes the build, and not the version.
        names = {package.identity: package.name for package in self._wanted}
        pins = [_pin(names.get(identity(each.name), each.name), each.version) for each in base.pip]
        held = [pin for pin in problem.yielding(pins) if pin.identity not in from_conda]
        untouched = len(held) == len(pins) and set(base.conda) <= set(self._lock.conda)
        if not untouched or not set(problem.entry_pip) <= set(problem.packages.pip):
            return self._resolve(self._wanted, held)
        added = [package for package in self._wanted if not problem.is_entrys(package)]
        try:
            found = self._resolve(added, held) if added else []
        except ToolError:
            if not self._pip.is_narrowed or not held:
                raise
            # The user's indexes need not carry what the entry already has.
            found = self._resolve(added, provided={package.name: package.version for package in base.pip})
        return list({package.name: package for package in (*found, *base.pip)}.values())

    def _resolve(
        self, wanted: Sequence[Package], held: Sequence[Package] = (), provided: Mapping[str, str] = {}
    ) -> list[PipPackage]:
        present = dict.fromkeys(VENDOR_SDK) | self._twins(held) | dict(provided)
        while True:
            try:
                return self._preferring_wheels(wanted, held, present)
            except ToolError as error:
                if not self._date or not self._relax_date(error, present):
                    raise

    def _preferring_wheels(
        self, wanted: Sequence[Package], held: Sequence[Package], provided: Mapping[str, str | None]
    ) -> list[PipPackage]:
        def attempt(*more: str) -> list[PipPackage]:
            limits = [limit.text for limit in (*self._limits, *self._problem.user_constraints, *held)]
            flags = [*self._flags, *self._date_flags(), *more]
            return self._pip.resolve([package.text for package in wanted], limits, flags, provided)

        options = self._problem.packages.pip_options
        prefers = "--prefer-binary" in options or self._another_python or self._python_is_retired()
        sources = {package.name for package in self._locked if not package.has_wheel}
        if not prefers or any("-binary " in option for option in options):
            return attempt()
        # Wheels only, but for the packages that uv says have none. Each try may name more.
        while True:
            try:
                return attempt("--only-binary=:all:", *(f"--no-binary={name}" for name in sorted(sources)))
            except ToolError as error:
                named = {normalise(a or b) for a, b in NO_WHEELS.findall(error.output)}
                outdated = [limit for limit in self._limits if limit.name in named and self._another_python]
                for limit in outdated:
                    say(f"  the entry's {limit.text} has no wheel for this Python; resolving without that limit")
                    self._limits.remove(limit)
                if not outdated:
                    if named <= sources:
                        break
                    sources |= named
        return attempt()

    def _python_is_retired(self) -> bool:
        """Projects stop making wheels for such a Python before they stop making releases that claim it."""
        minor = version_order(self._lock.python_version)[1]
        if self._date:
            return not self._is_entry and int(self._date[:4]) >= minor + RETIREMENT_BASE_YEAR
        return minor <= LAST_RETIRED_MINOR

    def _date_flags(self) -> list[str]:
        exempt = [f"--exclude-newer-package={name}=false" for name in sorted(self._undated) if "/" not in name]
        return [f"--exclude-newer={self._date}T23:59:59Z", *exempt] if self._date else []

    def _relax_date(self, error: ToolError, provided: Mapping[str, str | None]) -> bool:
        """Exempt what an index gives no dates for, or else what a pin cannot do without. False if nothing is new."""
        names, why = set(map(normalise, UNDATED.findall(error.output))) - self._undated, "its index gives no dates"
        pins = [each.text for each in self._wanted if each.is_pinned and not self._problem.is_entrys(each)]
        if not names and pins and (too_new := set(map(normalise, TOO_NEW.findall(error.output))) - self._undated):
            needed = {package.name for package in self._pip.resolve(pins, (), self._flags, provided)}
            names, why = too_new & needed, "a pinned package needs a newer one"
        for name in sorted(names):
            say(f"  as_of does not apply to {name}: {why}")
        self._undated |= names
        return bool(names)

    def _twins(self, held: Sequence[Package]) -> dict[str, str | None]:
        """The twins of what the environment will have, each with that one's version if it is known."""
        pins = (*self._wanted, *held)
        versions = {p.identity: exact[1] for p in pins if (exact := re.fullmatch(r"==([\w.]+)", p.versions))}
        versions |= {identity(file.name): file.version for file in self._lock.conda}
        present = {package.identity for package in self._problem.wanted}
        own = {package.name for package in self._wanted}
        return {name: versions.get(kind) for kind in present & set(TWINS) for name in TWINS[kind] if name not in own}

    def _with_hashes(self, found: list[PipPackage]) -> list[PipPackage]:
        """As in pip, one hash makes all need one. The entry's packages have theirs in its lock."""
        packages = self._problem.packages
        hashed = [package for package in (*self._wanted, *self._problem.user_constraints) if package.hashes]
        if any(each.text not in packages.pins for each in hashed) or "--require-hashes" in packages.pip_options:
            vouched = {each.name for each in hashed} | {package.name for package in self._locked}
            if missing := [package.requirement for package in found if package.name not in vouched]:
                message = "The requirements use hashes, so these need theirs too:\n  " + "\n  ".join(missing)
                raise BuildError(message, "Check the lines and add them, or remove every hash.")
        return found


def _pin(name: str, version: str) -> Package:
    return Package(f"{name}=={version}", name, f"=={version}")


def _apply_markers(problem: Problem, lock: Lock) -> None:
    """Drop each requirement that is not for this Python or system, and bring back the entry's that it replaced."""
    from packaging.markers import Marker

    python, is_linux = lock.conda_file("python"), lock.platform.startswith("linux")
    system = {
        "python_version": lock.python_version,
        "python_full_version": python.version if python else "",
        "sys_platform": "linux" if is_linux else "darwin",
        "platform_system": "Linux" if is_linux else "Darwin",
        "platform_machine": "x86_64" if lock.platform.endswith("-64") else lock.platform.partition("-")[2],
    }

    def applies(package: Package) -> bool:
        return not package.marker or Marker(package.marker).evaluate(system)

    dropped = {package.identity for package in problem.wanted if not applies(package)}
    problem.wanted = list(filter(applies, problem.wanted))
    dropped -= {package.identity for package in problem.wanted}
    restored = [package for package in map(pip_package, problem.entry_pip) if package.identity in dropped]
    problem.wanted += restored
    kept = [*filter(applies, map(pip_package, problem.packages.pip)), *restored]
    problem.packages = problem.packages._replace(pip=[package.text for package in kept])
    problem.user_constraints = list(filter(applies, problem.user_constraints))


@contextmanager
def _pip_for(problem: Problem, lock: Lock) -> Iterator[tuple[Pip, list[str]]]:
    """uv, looking at an interpreter of the right version and at what conda provides."""
    packages, settings = problem.packages, problem.settings
    if lock.platform == host_platform():
        light = lock._replace(conda=[file for file in lock.conda if not CUDA_PACKAGE.fullmatch(file.name)])
        prefix = ensure_prefix(light, settings, packages, for_tools=True)
        yield Pip(settings, prefix.path, lock.platform, packages.pip_options, packages.pip), []
        return
    from estimators.build.conda import Conda

    # Another platform's Python cannot run here, so ours stands in, with a list of conda's packages.
    stand_in = Conda(settings).solve([f"python={lock.python_version}", "pip"], host_platform())
    prefix = ensure_prefix(Lock(host_platform(), stand_in), settings, for_tools=True)
    with tempfile.TemporaryDirectory(prefix="estimators-") as folder:
        for name, version, build in (file.parts for file in lock.conda):
            if re.search(r"(^|_|\d)py[\dh_]", build) and re.fullmatch(r"[\d.]+", version):
                name = identity(name).replace("-", "_")
                info = Path(folder, f"{name}-{version}.dist-info")
                info.mkdir(exist_ok=True)
                (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")
        yield Pip(settings, prefix.path, lock.platform, packages.pip_options, packages.pip), ["--target", folder]
