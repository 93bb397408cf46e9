from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any

from estimators.config.catalogue import list_entries, list_versions, split_name, version_order
from estimators.frameworks.signatures import extends
from estimators.frameworks.tensorflow import TensorFlow
from estimators.store import kinds


class Keras(TensorFlow):
    """Trains with Keras. Each backend's versions are the entries keras-BACKEND-VERSION."""

    FRAMEWORK_NAME = "Keras"
    DEFAULT_VERSION = "2.15"

    @extends(TensorFlow.__init__)
    def __init__(self, source_directory: str | os.PathLike[str], *, backend: str = "tensorflow", **inherited: Any):
        self.backend = kinds.one_of(*self._backends()).check(backend, "backend")
        versions = list_versions(self._family(), self._directory())
        if inherited.get("framework_version") is None and self.DEFAULT_VERSION not in versions:
            inherited["framework_version"] = versions[-1]
        super().__init__(source_directory, **inherited)

    @classmethod
    def get_supported_versions(cls) -> list[str]:
        return sorted({version for versions in cls._backends().values() for version in versions}, key=version_order)

    @classmethod
    def _backends(cls) -> dict[str, list[str]]:
        backends: dict[str, list[str]] = {}
        for family, version in map(split_name, list_entries(cls._directory())):
            if family.startswith("keras-"):
                backends.setdefault(family.removeprefix("keras-"), []).append(version)
        return backends

    def _family(self) -> str:
        return f"keras-{self.backend}"

    def _version_hint(self, version: object, versions: Sequence[str]) -> str:
        others = [repr(backend) for backend, known in self._backends().items() if version in known]
        elsewhere = f" Keras {version} runs on backend={' or '.join(others)}." if others else ""
        return f"On backend={self.backend!r}: {super()._version_hint(version, versions)}{elsewhere}"
