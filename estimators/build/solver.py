"""Solve a specification on top of an entry's lock.

The lock is held as it is wherever the user's packages allow. If they cannot be met that way, all is
solved afresh under the entry's constraints. A user's pin beats both.
"""

from __future__ import annotations

import re
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from estimators.build.compiled import recipes_for
from estimators.build.conda import Conda, UnsolvableError
from estimators.build.lock import CUDA_PACKAGE, CondaFile, Lock, PipPackage
from estimators.build.pip import Pip
from estimators.build.prefix import ensure_prefix
from estimators.build.steps import ToolError, say, step
from estimators.config.catalogue import Entry, version_order
from estimators.config.packages import Package, conda_package, identity, is_direct, normalise, parse_all, pip_package
from estimators.errors import BuildError
from estimators.job import Packages
from estimators.store.settings import Settings
from estimators.store.system import host_platform

BUILD_TOOLS = ("pip", "setuptools", "wheel", "cmake", "make", "ninja", "flit-core", "setuptools-scm")
NEWEST_CUDA = "12.9"
# Projects stop making wheels for a retired Python before they stop making releases that claim it.
LAST_RETIRED_PYTHON = [3, 9]
NO_WHEELS = re.compile(r"([A-Za-z0-9][\w.-]*)[^\s]* (?:has|have) no usable wheels|Wheels are required for `([\w.-]+)`")
FAR_FUTURE = "2200-01-01"


class Solver:
    def __init__(
        self, packages: Packages, entry: Entry | None, base: Lock | None, platform: str, settings: Settings
    ) -> None:
        if entry:
            conda, pip = entry.moved_to_platform(platform, packages.conda, packages.pip)
            packages = packages._replace(conda=conda, pip=pip)
        self.packages, self.entry, self.base, self.platform, self.settings = packages, entry, base, platform, settings
        own = entry.moved_to_platform(platform, *entry.packages(packages.gpu)) if entry else ([], [])
        self.entry_conda, self.entry_pip = own
        self.wanted = parse_all(packages.conda, packages.pip)
        self.constraints = self._yielding(pip_package(text) for text in (entry.constraints if entry else ()))

    def solve(self) -> Lock:
        same_conda = self.base and set(self.packages.conda) == set(self.entry_conda)
        lock = Lock(self.platform, self.base.conda if self.base and same_conda else self._solve_conda())
        if self.packages.pip:
            with step(f"Resolving pip packages: {', '.join(self.packages.pip)}"), self._pip(lock) as (pip, flags):
                found = self._resolve_pip(pip, flags, lock)
            lock = lock._replace(pip=sorted(found, key=lambda package: package.name))
        links = self.entry.links if self.entry else {}
        return lock._replace(compiled=recipes_for(lock, self.entry), links=links)

    def _yielding(self, limits: Iterable[Package]) -> list[Package]:
        """The limits that none of the wanted packages contradicts or takes from another source."""

        def overrides(package: Package, limit: Package) -> bool:
            if package.name == limit.name:
                return is_direct(package.text) or not package.allows(limit.versions)
            return package.identity == limit.identity and package.text not in (*self.entry_conda, *self.entry_pip)

        return [limit for limit in limits if not any(overrides(package, limit) for package in self.wanted)]

    def _solve_conda(self) -> list[CondaFile]:
        conda = Conda(self.settings, self.packages.channels)
        names = {package.name for package in map(conda_package, self.packages.conda)}
        specs = [*self.packages.conda, *(name for name in ("python", "pip") if name not in names)]
        cuda = ((self.entry and self.entry.gpu.cuda) or NEWEST_CUDA) if self.packages.gpu else None

        def solve(some: Sequence[str], constraints: Sequence[str]) -> list[CondaFile]:
            return conda.solve(some, self.platform, constraints=constraints, cuda=cuda)

        with step(f"Solving conda packages: {', '.join(specs)}"):
            limits = [f"{limit.name} {limit.versions}" for limit in self.constraints]
            if self.packages.as_of:
                dated = [text for text in specs if self._is_dated(conda_package(text))]
                foundation = self.base.conda if self.base else ()
                foundation = [*foundation, *solve([t for t in specs if self._is_foundation(conda_package(t))], limits)]
                exempt = {normalise(file.name) for file in foundation} | {p.name for p in self.wanted if p.is_pinned}
                users = [text for text in specs if not self._is_foundation(conda_package(text))]
                ceilings = conda.ceilings(users, self.platform, self.packages.as_of, exempt) if users else {}
                for package in map(conda_package, dated):
                    if package.name not in exempt | set(map(normalise, ceilings)):
                        raise BuildError(
                            f"The conda channels have no {package.name} from before as_of={self.packages.as_of}.",
                            "Pin its version, move it to pip_packages, or give a later date.",
                        )
                limits += [f"{name} <={top}" for name, top in ceilings.items() if not CUDA_PACKAGE.fullmatch(name)]
            if self.base:
                by_text = {"{} =={} {}".format(*file.parts): file for file in self.base.conda}
                held = self._yielding(Package(t, normalise(f.name), f"=={f.version}") for t, f in by_text.items())
                try:
                    return solve(specs, [*limits, *(package.text for package in held)])
                except UnsolvableError:
                    say("  the entry's locked conda packages do not fit these; solving afresh")
            return solve(specs, limits)

    def _is_foundation(self, package: Package) -> bool:
        """What `as_of` leaves alone: the entry, Python, MPI, CUDA and build tools."""
        basic = package.identity in ("python", "mpi", "mpi4py", *BUILD_TOOLS) or CUDA_PACKAGE.fullmatch(package.name)
        return bool(basic or package.text in (*self.entry_conda, *self.entry_pip))

    def _is_dated(self, package: Package) -> bool:
        return not package.is_pinned and not self._is_foundation(package)

    @contextmanager
    def _pip(self, lock: Lock) -> Iterator[tuple[Pip, list[str]]]:
        """uv, looking at an interpreter of the right version and at what conda provides."""
        options, logins = self.packages.pip_options, self.packages.pip
        if self.platform == host_platform():
            light = lock._replace(conda=[file for file in lock.conda if not CUDA_PACKAGE.fullmatch(file.name)])
            prefix = ensure_prefix(light, self.settings, self.packages, for_tools=True)
            yield Pip(self.settings, prefix.path, self.platform, options, logins), []
            return
        # Another platform's Python cannot run here, so ours stands in, with a list of conda's packages.
        stand_in = Conda(self.settings).solve([f"python={lock.python_version}", "pip"], host_platform())
        prefix = ensure_prefix(Lock(host_platform(), stand_in), self.settings, for_tools=True)
        with tempfile.TemporaryDirectory(prefix="estimators-") as folder:
            for name, version, build in (file.parts for file in lock.conda):
                if re.search(r"(^|_|\d)py[\dh_]", build) and re.fullmatch(r"[\d.]+", version):
                    name = identity(name).replace("-", "_")
                    info = Path(folder, f"{name}-{version}.dist-info")
                    info.mkdir(exist_ok=True)
                    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")
            yield Pip(self.settings, prefix.path, self.platform, options, logins), ["--target", folder]

    def _resolve_pip(self, pip: Pip, flags: list[str], lock: Lock) -> list[PipPackage]:
        limits = [limit.text for limit in self.constraints]
        if self.base is None or self.base.python_version != lock.python_version:
            return self._resolve(pip, self.packages.pip, limits, flags, lock)
        from_conda = {normalise(file.name) for file in lock.conda if file not in self.base.conda}
        pins = [Package(f"{p.name}=={p.version}", p.name, f"=={p.version}") for p in self.base.pip]
        held = [pin.text for pin in self._yielding(pins) if pin.name not in from_conda]
        untouched = len(held) == len(pins) and lock.conda == self.base.conda and not self.packages.pip_options
        only_added = untouched and set(self.entry_pip) <= set(self.packages.pip)
        try:
            if not only_added:
                return self._resolve(pip, self.packages.pip, [*limits, *held], flags, lock, quiet=True)
            added = [text for text in self.packages.pip if text not in self.entry_pip]
            found = self._resolve(pip, added, [*limits, *held], flags, lock, quiet=True)
            return list({package.name: package for package in (*found, *self.base.pip)}.values())
        except ToolError:
            say("  the entry's locked pip packages do not fit these; resolving afresh")
            return self._resolve(pip, self.packages.pip, limits, flags, lock)

    def _resolve(
        self, pip: Pip, wanted: Sequence[str], limits: list[str], flags: list[str], lock: Lock, quiet: bool = False
    ) -> list[PipPackage]:
        is_entry = self.entry is not None and self.base is None
        date = self.entry.period if self.entry and is_entry else self.packages.as_of
        if date:
            exempt = {*BUILD_TOOLS, *(package.name for package in self.wanted if package.is_pinned)}
            exempt |= {package.name for package in (self.base.pip if self.base else ())}
            flags = [*flags, f"--exclude-newer={date}"]
            flags += [f"--exclude-newer-package={name}={FAR_FUTURE}" for name in sorted(exempt)]
        old_python = version_order(lock.python_version) <= LAST_RETIRED_PYTHON
        prefer_wheels = "--prefer-binary" in self.packages.pip_options or (old_python and not date)
        if prefer_wheels and not any("-binary " in option for option in self.packages.pip_options):
            sources = {package.name for package in (self.base.pip if self.base else ()) if not package.has_wheel}
            while True:
                try:
                    binary = ["--only-binary=:all:", *(f"--no-binary={name}" for name in sorted(sources))]
                    return pip.resolve(wanted, limits, [*flags, *binary], quiet=True)
                except ToolError as error:
                    named = {normalise(a or b) for a, b in NO_WHEELS.findall(" ".join(error.output.split()))}
                    if named <= sources:
                        break
                    sources |= named
        return pip.resolve(wanted, limits, flags, quiet)
