"""The catalogue: one YAML file for each framework version, named FAMILY-VERSION.yml."""

import copy
import os
import re
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from estimators.config.packages import overlay, parse_all
from estimators.errors import ConfigurationError, nearest_hint
from estimators.store import kinds
from estimators.store.keys import checked_values
from estimators.store.shipped import shipped
from estimators.store.system import PLATFORMS
from estimators.store.text_files import read_text

PARSED_FILE = "parsed.json"
LAUNCHERS = ("mpi", "parameter_server", "multi_worker", "gloo", "nccl")
MAPPING = kinds.instance_of(dict)
LIST_KEYS: dict[str, kinds.Kind[Any]] = {"conda": kinds.TEXTS, "pip": kinds.TEXTS}
PACKAGE_KEYS = LIST_KEYS | {"variables": kinds.VARIABLES}
HOROVOD_KEYS = PACKAGE_KEYS | {"version": kinds.SCALAR, "compiler": kinds.TEXT}
GPU_KEYS = PACKAGE_KEYS | {"cuda": kinds.SCALAR, "newest_card": kinds.SCALAR, "unavailable": kinds.TEXT}
ENTRY_KEYS: dict[str, kinds.Kind[Any]] = PACKAGE_KEYS | {
    "launchers": kinds.list_of(kinds.one_of(*LAUNCHERS), str(list(LAUNCHERS))),
    "period": kinds.DATE,
    "constraints": kinds.TEXTS,
    "links": kinds.TEXT_MAP,
    "launcher_variables": MAPPING,
    "horovod": MAPPING,
    "gpu": MAPPING,
    "platforms": MAPPING,
}


class Horovod(NamedTuple):
    """An entry's Horovod. `variables` and `compiler` overrule those that its build would choose."""

    version: str
    conda: Sequence[str] = ()
    pip: Sequence[str] = ()
    variables: Mapping[str, str] = {}
    compiler: str | None = None


class Gpu(NamedTuple):
    """What changes with `use_gpu=True`."""

    conda: Sequence[str] = ()
    pip: Sequence[str] = ()
    variables: Mapping[str, str] = {}
    cuda: str | None = None
    newest_card: str | None = None
    unavailable: str | None = None


class Substitutes(NamedTuple):
    """Builds that take the place of an entry's own on one platform."""

    conda: Sequence[str] = ()
    pip: Sequence[str] = ()


class Entry(NamedTuple):
    path: Path
    conda: Sequence[str] = ()
    pip: Sequence[str] = ()
    variables: Mapping[str, str] = {}
    launchers: Sequence[str] = ()
    period: str | None = None
    constraints: Sequence[str] = ()
    links: Mapping[str, str] = {}
    horovod: Horovod | None = None
    gpu: Gpu = Gpu()
    launcher_variables: Mapping[str, Mapping[str, str]] = {}
    platforms: Mapping[str, Substitutes] = {}

    @property
    def name(self) -> str:
        return self.path.stem

    @property
    def family(self) -> str:
        return split_name(self.name)[0]

    @property
    def framework(self) -> str:
        return self.family.partition("-")[0]

    @property
    def backend(self) -> str:
        """Empty except for Keras."""
        return self.family.partition("-")[2]

    @property
    def version(self) -> str:
        return split_name(self.name)[1]

    @property
    def reference(self) -> str:
        """What `load_entry` takes: the name of a shipped entry, or the path of any other."""
        return self.name if self.path.parent == shipped("environments") else str(self.path)

    def packages(self, gpu: bool) -> tuple[list[str], list[str]]:
        """The conda and the pip specifications."""
        packages = list(self.conda), list(self.pip)
        if self.horovod:
            pip = [*self.horovod.pip, f"horovod=={self.horovod.version}"]
            packages = overlay((self.horovod.conda, pip), packages)
        return overlay(packages, (self.gpu.conda, self.gpu.pip)) if gpu else packages

    def moved_to_cpu(self, conda: Sequence[str], pip: Sequence[str]) -> tuple[list[str], list[str]]:
        """The lists with this entry's GPU builds exchanged for its CPU ones."""
        kept = [text for text in conda if text not in self.gpu.conda], [t for t in pip if t not in self.gpu.pip]
        return overlay(self.packages(gpu=False), kept) if kept != (list(conda), list(pip)) else kept

    def moved_to_platform(self, platform: str, conda: Sequence[str], pip: Sequence[str]) -> tuple[list[str], list[str]]:
        """The lists with this entry's own builds, and none of the user's, exchanged for the platform's."""
        substitutes = self.platforms.get(platform, Substitutes())
        own = {package.identity for package in parse_all(conda, pip) if package.text in (*self.conda, *self.pip)}
        wanted = {package.text for package in parse_all(*substitutes) if package.identity in own}
        top = [text for text in substitutes.conda if text in wanted], [t for t in substitutes.pip if t in wanted]
        return overlay((conda, pip), top)

    def job_variables(self, launcher: str | None, gpu: bool) -> dict[str, str]:
        for_gpu = self.gpu.variables if gpu else {}
        return {**self.variables, **for_gpu, **self.launcher_variables.get(launcher or "", {})}

    def lock_path(self, platform: str, gpu: bool) -> Path:
        return self.path.parent / "locks" / f"{self.name}.{'gpu' if gpu else 'cpu'}.{platform}.json"

    @property
    def parameters(self) -> str:
        """How an estimator asks for this entry."""
        return f"framework_version={self.version!r}" + (f", backend={self.backend!r}" if self.backend else "")

    def siblings(self) -> list["Entry"]:
        """The framework's other entries: on the same backend first, then by nearness, the newer first."""
        names = [name for name in list_entries(self.path.parent) if name.partition("-")[0] == self.framework]
        versions = sorted({split_name(name)[1] for name in names}, key=version_order)

        def distance(name: str) -> tuple[bool, int, int]:
            family, version = split_name(name)
            steps = versions.index(version) - versions.index(self.version)
            return family != self.family, abs(steps), -steps

        others = sorted((name for name in names if name != self.name), key=distance)
        return [load_entry(str(self.path.with_name(f"{name}.yml"))) for name in others]


def split_name(name: str) -> tuple[str, str]:
    match = re.fullmatch(r"(.+?)-(\d.*)", name)
    return (match[1], match[2]) if match else (name, "")


def version_order(version: str) -> list[int]:
    return [int(part) for part in re.findall(r"\d+", version)]


def list_entries(directory: Path | None = None) -> list[str]:
    directory = directory or shipped("environments")
    files = os.listdir(directory) if directory.is_dir() else []
    names = (name.removesuffix(".yml") for name in files if "-" in name and name.endswith(".yml"))
    return sorted(names, key=lambda name: (split_name(name)[0], version_order(split_name(name)[1])))


def list_versions(family: str, directory: Path | None = None) -> list[str]:
    """Oldest first."""
    return [version for name, version in map(split_name, list_entries(directory)) if name == family]


def entry_path(reference: str) -> Path:
    if reference.endswith(".yml"):
        return Path(reference)
    if reference.lower() not in list_entries():
        hint = nearest_hint(reference, list_entries(), "`estimators versions` lists them.")
        raise ConfigurationError(f"catalogue_entry {reference!r} is not in the catalogue.", hint)
    return shipped("environments") / f"{reference.lower()}.yml"


def load_entry(reference: str) -> Entry:
    path = entry_path(reference)
    values = _parsed_ahead().get(read_text(path, "catalogue entry")) or parse_entry(path)
    return _entry(path, copy.deepcopy(values))


@cache
def _parsed_ahead() -> dict[str, dict[str, Any]]:
    """The shipped entries by their text. Loading a YAML parser would take a fifth of a submission's time."""
    import json

    return dict(json.loads((shipped("environments") / PARSED_FILE).read_bytes()))


def parse_entry(path: Path) -> dict[str, Any]:
    """An entry's checked values, as plain data."""
    from estimators.store.yaml_files import read_mapping

    values = checked_values(read_mapping(path, "catalogue entry"), ENTRY_KEYS, str(path))
    if "horovod" in values:
        values["horovod"] = checked_values(values["horovod"], HOROVOD_KEYS, str(path))
        kinds.SCALAR.check(values["horovod"].get("version"), f"{path}: horovod.version")
    values["gpu"] = checked_values(values.get("gpu", {}), GPU_KEYS, str(path))
    by_launcher = dict.fromkeys(LAUNCHERS, kinds.VARIABLES)
    values["launcher_variables"] = checked_values(values.get("launcher_variables", {}), by_launcher, str(path))
    platforms = checked_values(values.get("platforms", {}), dict.fromkeys(PLATFORMS, MAPPING), str(path))
    values["platforms"] = {name: checked_values(lists, LIST_KEYS, str(path)) for name, lists in platforms.items()}
    parse_all(*_entry(path, values).packages(gpu=True))
    return values


def _entry(path: Path, values: Mapping[str, Any]) -> Entry:
    return Entry(path, **values)._replace(
        horovod=Horovod(**values["horovod"]) if "horovod" in values else None,
        gpu=Gpu(**values["gpu"]),
        platforms={name: Substitutes(**lists) for name, lists in values["platforms"].items()},
    )
