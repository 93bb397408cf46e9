"""A lock: every conda and pip file of an environment, by name and sha256 and never by a mirror's URL."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from estimators.config.packages import identity, normalise
from estimators.store.records import digest, read_record, write_record

CUDA_PACKAGE = re.compile(r"cuda.*|cudnn|nccl|cutensor|libcu(?!rl|ps).*|libnv.*|libnpp.*|nvidia-.*")


class CondaFile(NamedTuple):
    channel: str
    subdir: str
    file: str
    sha256: str

    @property
    def parts(self) -> list[str]:
        """Name, version and build."""
        return re.sub(r"\.(conda|tar\.bz2)$", "", self.file).rsplit("-", 2)

    @property
    def name(self) -> str:
        return self.parts[0]

    @property
    def version(self) -> str:
        return self.parts[1]


class Recipe(NamedTuple):
    """How to compile a pip package against the finished environment."""

    compiler: str
    variables: Mapping[str, str] = {}


class PipPackage(NamedTuple):
    """`files` maps each usable file's name to its sha256. `source` is a URL or path given directly."""

    name: str
    version: str
    files: Mapping[str, str] = {}
    source: str | None = None

    @property
    def has_wheel(self) -> bool:
        return any(name.endswith(".whl") for name in self.files)

    @property
    def requirement(self) -> str:
        """The line that makes pip or uv install exactly this."""
        wanted = f"{self.name} @ {self.source}" if self.source else f"{self.name}=={self.version}"
        hashes = [] if self.is_folder or not all(self.files.values()) else self.files.values()
        return wanted + "".join(f" --hash=sha256:{value}" for value in hashes)

    @property
    def is_folder(self) -> bool:
        return "." in self.files


class Lock(NamedTuple):
    """`made_from` is the digest of what was asked for, by which a stale shipped lock is noticed."""

    platform: str
    conda: Sequence[CondaFile]
    pip: Sequence[PipPackage] = ()
    compiled: Mapping[str, Recipe] = {}
    links: Mapping[str, str] = {}
    made_from: str = ""

    @property
    def key(self) -> str:
        return digest(self._replace(made_from="").to_dict())

    @property
    def python_version(self) -> str:
        """Major and minor."""
        python = self.conda_file("python")
        return ".".join(python.version.split(".")[:2]) if python else ""

    def conda_file(self, kind: str) -> CondaFile | None:
        """The package of this identity. `mpi` itself only selects an implementation."""
        return next((file for file in self.conda if identity(file.name) == kind and file.name != "mpi"), None)

    def versions(self) -> dict[str, str]:
        return {normalise(package.name): package.version for package in (*self.conda, *self.pip)}  # type: ignore[attr-defined]

    def without(self, name: str) -> Lock:
        compiled = {key: recipe for key, recipe in self.compiled.items() if key != name}
        return self._replace(pip=[package for package in self.pip if package.name != name], compiled=compiled)

    def to_dict(self) -> dict[str, Any]:
        return self._asdict() | {
            "conda": [file._asdict() for file in self.conda],
            "pip": [{key: value for key, value in item._asdict().items() if value} for item in self.pip],
            "compiled": {name: recipe._asdict() for name, recipe in self.compiled.items()},
        }

    def save(self, path: str | Path) -> None:
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        write_record(path, self.to_dict())

    @staticmethod
    def load(path: str | Path) -> Lock:
        return Lock.from_dict(read_record(path))

    @staticmethod
    def from_dict(fields: Mapping[str, Any]) -> Lock:
        return Lock(**fields)._replace(
            conda=[CondaFile(**file) for file in fields["conda"]],
            pip=[PipPackage(**package) for package in fields["pip"]],
            compiled={name: Recipe(**recipe) for name, recipe in fields["compiled"].items()},
        )
