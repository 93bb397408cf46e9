"""Compare conda and pip package specifications: which mean the same thing, and which clash."""

import re
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from estimators.errors import ConfigurationError
from estimators.store.credentials import redact
from estimators.store.patterns import lazy_pattern

if TYPE_CHECKING:
    from packaging.specifiers import SpecifierSet

NAME = r"[A-Za-z0-9_][A-Za-z0-9_.-]*"
CONDA_SPEC = lazy_pattern(rf"(?:(\S+)::)?({NAME})(\s*[=<>!~\[].*|\s+[\d*].*)?")
PIP_SPEC = lazy_pattern(rf"({NAME})\s*(?:\[[^\]]*\])?\s*(?:\(?([=<>!~][^;)]*)\)?|@\s*\S+)?\s*(?:;(.*))?")
ARCHIVE_NAME = lazy_pattern(r"/([A-Za-z][\w.-]*?)-\d[^/]*\.(?:whl|tar\.gz|zip)")
# Added for torch.compile. PyTorch 2 needs C++17.
COMPILER = "gxx>=12"
# Different names for one importable package, or for one role, of which an environment holds one.
ALTERNATIVES = (
    (r"cupy(-cuda\w+)?", "cupy"),
    (r"tensorflow-(gpu|cpu)", "tensorflow"),
    (r"pytorch(-gpu|-cpu)?", "torch"),
    (r"cntk-gpu", "cntk"),
    (r"openmpi|mpich|impi-rt|mvapich|mpi", "mpi"),
)


class Package(NamedTuple):
    """`name` is normalised, and `versions` is in PEP 440 form, or empty for any version."""

    text: str
    name: str
    versions: str = ""
    marker: str = ""

    @property
    def identity(self) -> str:
        return identity(self.name)

    @property
    def is_pinned(self) -> bool:
        return "==" in self.versions or "~=" in self.versions

    @property
    def hashes(self) -> list[str]:
        return re.findall(r" --hash=sha256:(\w+)", self.text)

    def allows(self, versions: str) -> bool:
        """Whether some version meets both. What only conda can judge is left to the solver."""
        if not (self.versions and versions) and "," not in self.versions + versions:
            return True
        both = _specifiers(f"{self.versions},{versions}")
        return both is None or not both.is_unsatisfiable()


def normalise(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def identity(name: str) -> str:
    name = normalise(name)
    return next((common for pattern, common in ALTERNATIVES if re.fullmatch(pattern, name)), name)


def _specifiers(text: str) -> "SpecifierSet | None":
    from packaging.specifiers import InvalidSpecifier, SpecifierSet

    try:
        return SpecifierSet(text)
    except InvalidSpecifier:
        return None


def conda_package(text: str) -> Package:
    match = CONDA_SPEC.fullmatch(text.strip())
    if match is None or (match[3] and not re.search(r"[\d*]", match[3])):
        raise ConfigurationError(
            f"{redact(text)!r} is not a conda package.", "Write one package an item, such as 'numpy' or 'numpy=1.16'."
        )
    versions = re.sub(r"\s*([=<>!~,|]+)\s*", r"\1", match[3] or "").strip()
    versions = re.split(r"\s|\[|(?<=[\w*])=", versions)[0]  # A build string may follow.
    if loose := re.fullmatch(r"=?(\d[\w.]*?)(?:\.?\*)?", versions):
        versions = f"=={loose[1]}.*"
    return Package(text.strip(), normalise(match[2]), "" if versions in ("*", "=*") else versions)


def pip_package(text: str) -> Package:
    """A path or URL is named by its `#egg=` or its archive, and otherwise only by itself."""
    requirement = text.split(" --hash")[0].strip()
    if match := PIP_SPEC.fullmatch(requirement):
        return Package(text, normalise(match[1]), (match[2] or "").replace(" ", ""), (match[3] or "").strip())
    location, _, marker = requirement.partition(" ;")
    named = re.search(rf"[#&]egg=({NAME})", location) or ARCHIVE_NAME.search(location)
    return Package(text, normalise(named[1]) if named else location, marker=marker.strip())


def is_direct(requirement: str) -> bool:
    """Whether a pip requirement names its own source, a path or a URL."""
    return "://" in requirement or requirement.startswith("/")


def parse_all(conda: Iterable[str], pip: Iterable[str]) -> list[Package]:
    return [*map(conda_package, conda), *map(pip_package, pip)]


def refuse_clashes(sourced: Sequence[tuple[str, Package]]) -> None:
    """Each package comes with the parameter or file that asked for it."""
    seen: dict[tuple[str, str], list[tuple[str, Package]]] = {}
    for source, package in sourced:
        earlier = seen.setdefault((package.name, package.marker), [])
        for other_source, other in earlier:
            if not package.allows(other.versions):
                raise ConfigurationError(
                    f"No version of {package.name} is both {redact(other.text)!r} ({other_source}) "
                    f"and {redact(package.text)!r} ({source}).",
                    "Keep one of the two.",
                )
        earlier.append((source, package))


def overlay(
    base: tuple[Sequence[str], Sequence[str]], top: tuple[Sequence[str], Sequence[str]]
) -> tuple[list[str], list[str]]:
    """Merge two (conda, pip) pairs. A package on top replaces its like below, on either side."""
    replaced = {package.identity for package in parse_all(*top)}
    conda = [text for text in base[0] if conda_package(text).identity not in replaced]
    pip = [text for text in base[1] if pip_package(text).identity not in replaced]
    return list(dict.fromkeys([*conda, *top[0]])), list(dict.fromkeys([*top[1], *pip]))
