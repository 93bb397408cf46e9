"""An environment: Python, packages, image and variables."""

from __future__ import annotations

import copy
import os
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

from estimators.config.conda_dependencies import DEFAULT_PYTHON, CondaDependencies
from estimators.config.docker import ContainerRegistry, DockerSection, dockerfile_text
from estimators.config.python_section import PythonSection
from estimators.config.section import Field, Section, subsection
from estimators.errors import ConfigurationError, warn
from estimators.store import kinds
from estimators.store.text_files import find_path

# Saving and registering are imported when used, which keeps `from estimators import Chainer` quick.
if TYPE_CHECKING:
    from estimators.store.folders import HasStore

FilePath = str | os.PathLike[str]


class Environment(Section):
    """The `from_*` methods read their files at once, relative to the working folder."""

    INERT = ("spark", "databricks", "r", "inferencing_stack_version", "asset_id")

    name = Field(kinds.SCALAR.or_none(), None, "The name to register it under.")
    version = Field(kinds.SCALAR.or_none(), None, "The version that registering gave it.")
    python = subsection(PythonSection, "The interpreter and its packages.")
    docker = subsection(DockerSection, "The image.")
    environment_variables = Field(kinds.VARIABLES, {}, "Variables for the script.")

    def __init__(self, name: str | None = None, **kwargs: Any) -> None:
        self.name = name
        for key, value in kwargs.items():
            setattr(self, key, value)

    @cached_property
    def spark(self) -> SimpleNamespace:
        """SDK v1's programs turn its preloading off."""
        warn("Environment.spark has no effect here.")
        return SimpleNamespace(packages=[], repositories=[], precache_packages=False)

    @staticmethod
    def from_conda_specification(name: str, file_path: FilePath) -> Environment:
        environment = Environment(name)
        environment.python.conda_dependencies = _conda_file(file_path, "file_path")
        return environment

    @staticmethod
    def from_pip_requirements(name: str, file_path: FilePath, pip_version: str | None = None) -> Environment:
        """The requirements on the default Python."""
        environment = Environment(name)
        environment.python.conda_dependencies = dependencies = _requirements_file(file_path, "file_path")
        if pip_version is not None:
            dependencies.add_conda_package(f"pip={kinds.SCALAR.check(pip_version, 'pip_version')}")
        return environment

    @staticmethod
    def from_docker_image(
        name: str,
        image: str,
        container_registry: ContainerRegistry | None = None,
        conda_specification: FilePath | CondaDependencies | None = None,
        pip_requirements: FilePath | None = None,
    ) -> Environment:
        """With no packages, jobs use the image's own Python."""
        environment = _in_image(name, conda_specification, pip_requirements)
        environment.docker.base_image = kinds.TEXT.check(image, "image")
        if container_registry is not None:
            registry = kinds.instance_of(ContainerRegistry).check(container_registry, "container_registry")
            environment.docker.base_image_registry = registry
        return environment

    @staticmethod
    def from_dockerfile(
        name: str,
        dockerfile: FilePath,
        conda_specification: FilePath | CondaDependencies | None = None,
        pip_requirements: FilePath | None = None,
    ) -> Environment:
        """`dockerfile` is a path or the text itself. With no packages, jobs use the image's own Python."""
        environment = _in_image(name, conda_specification, pip_requirements)
        text = dockerfile_text(kinds.TEXT.check(dockerfile, "dockerfile"), Path.cwd(), "dockerfile")
        environment.docker.base_dockerfile = text
        return environment

    @staticmethod
    def load_from_directory(path: FilePath) -> Environment:
        from estimators.config.environment_records import load_folder

        return load_folder(Environment(), _path(path, "path"))

    def save_to_directory(self, path: FilePath, overwrite: bool = False) -> None:
        """Write azureml_environment.json and conda_dependencies.yml, without passwords."""
        from estimators.config.environment_records import save_folder

        save_folder(self, _path(path, "path"), kinds.FLAG.check(overwrite, "overwrite"))

    def clone(self, new_name: str) -> Environment:
        twin = copy.deepcopy(self)
        twin.name, twin.version = kinds.TEXT.check(new_name, "new_name"), None
        return twin

    def register(self, workspace: HasStore) -> Environment:
        """Return a copy with its version, which is a new one only if the newest differs."""
        from estimators.config.environment_records import Registered

        return Registered(workspace).add(self)

    def build(self, workspace: HasStore, image_build_compute: object = None) -> Any:
        """Register it, and build its packages in the background, as the first job that uses it would."""
        from estimators.config.image_build import ImageBuildDetails

        if image_build_compute is not None:
            warn("image_build_compute has no effect: environments are built on this machine.")
        registered = self.register(workspace)
        return ImageBuildDetails(workspace.store, f"{registered.name}:{registered.version}")

    def build_local(self, workspace: HasStore, platform: object = None, **kwargs: Any) -> None:
        ignored = ["platform", *kwargs] if platform else list(kwargs)
        if ignored:
            warn(f"{', '.join(ignored)} has no effect here.")
        self.build(workspace).wait_for_completion(raise_on_error=True)

    @staticmethod
    def get(workspace: HasStore, name: str, version: str | int | None = None, label: str | None = None) -> Environment:
        """By default the newest version. A name that starts with AzureML- is looked up in the catalogue."""
        from estimators.config import curated
        from estimators.config.environment_records import Registered

        if curated.is_curated(name) and name not in Registered(workspace).versions.newest():
            return curated.fill_curated(Environment(), name)
        return Registered(workspace).load(Environment(), name, version, label)

    @staticmethod
    def label(workspace: HasStore, name: str, version: str | int, labels: Sequence[str]) -> None:
        """Give a version labels, which any other version of that name loses."""
        from estimators.config.environment_records import Registered

        Registered(workspace).label(name, version, kinds.TEXTS.check(labels, "labels"))

    @staticmethod
    def list(workspace: HasStore) -> dict[str, Environment]:
        """The newest version of each, by name. One whose local files are gone is passed over with a warning."""
        from estimators.config import curated, legacy_mode
        from estimators.config.environment_records import Registered

        names = [*Registered(workspace).versions.newest()]
        if legacy_mode.is_on():
            names += curated.curated_names()
        found = {}
        for name in names:
            try:
                found[name] = Environment.get(workspace, name)
            except ConfigurationError as error:
                warn(f"The environment {name!r} cannot be loaded. {error.message}")
        return found

    @staticmethod
    def add_private_pip_wheel(workspace: HasStore, file_path: FilePath, exist_ok: bool = False) -> str:
        """Keep a copy of a wheel in the workspace, and return the URL to give as a pip package."""
        from estimators.config.environment_records import Registered

        return Registered(workspace).add_wheel(_path(file_path, "file_path"), exist_ok).as_uri()


def _path(path: object, parameter: str) -> Path:
    return find_path(kinds.TEXT.check(path, parameter), Path.cwd())


def _conda_file(path: object, parameter: str) -> CondaDependencies:
    return CondaDependencies.from_file(_path(path, parameter), parameter)


def _requirements_file(path: object, parameter: str) -> CondaDependencies:
    from estimators.config.requirements import Requirements

    found = Requirements(Path.cwd())
    found.add_file(_path(path, parameter), parameter)
    return CondaDependencies.from_lists([DEFAULT_PYTHON], [*found.options, *found.packages])


def _in_image(name: str, conda: object, pip: object) -> Environment:
    environment = Environment(name)
    environment.docker.enabled = True
    if conda is not None and pip is not None:
        message = "conda_specification cannot go with pip_requirements."
        raise ConfigurationError(message, "Put `-r FILE` in the conda file's pip list.")
    if isinstance(conda, CondaDependencies):
        environment.python.conda_dependencies = conda
    elif conda is not None:
        environment.python.conda_dependencies = _conda_file(conda, "conda_specification")
    elif pip is not None:
        environment.python.conda_dependencies = _requirements_file(pip, "pip_requirements")
    else:
        environment.python.user_managed_dependencies = True
    return environment
