"""Environments that are saved to a folder or registered in a workspace. Either way, they hold no password."""

from __future__ import annotations

import copy
import json
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from estimators.config.conda_dependencies import CondaDependencies
from estimators.config.docker import dockerfile_text
from estimators.config.documents import INLINE_PACKAGES, read_section, write_section
from estimators.errors import ConfigurationError, WorkspaceError
from estimators.store.folders import HasStore, Store
from estimators.store.text_files import read_text
from estimators.store.versions import Versions
from estimators.store.yaml_files import read_mapping, to_text

if TYPE_CHECKING:
    from estimators.config.environment import Environment

# The names that SDK v1 gives them.
DEFINITION_FILE, CONDA_FILE, DOCKERFILE = "azureml_environment.json", "conda_dependencies.yml", "BaseDockerfile"


class Registered:
    def __init__(self, workspace: HasStore) -> None:
        if not isinstance(getattr(workspace, "store", None), Store):
            raise ConfigurationError(f"workspace cannot be {workspace!r}.", "Give a Workspace.")
        self._store = workspace.store
        self.versions = Versions(self._store.environments, "environment")

    def add(self, environment: Environment) -> Environment:
        if not environment.name:
            raise ConfigurationError("An environment needs a name to be registered.", "Set its `name`.")
        registered = _self_contained(environment)
        registered.version = None
        definition = _document(registered)
        version = self.versions.add(
            environment.name, {"definition": definition}, reuse=lambda last: last.fields["definition"] == definition
        )
        registered.version = str(version.number)
        return registered

    def load(self, blank: Environment, name: str, version: str | int | None, label: str | None) -> Environment:
        if version is not None and label is not None:
            raise ConfigurationError("version cannot go with label.", "Give one of them.")
        found = self.versions.get(name, version)
        if label not in (None, "latest"):
            labelled = {text: each for each in self.versions.history(name) for text in each.fields.get("labels", ())}
            if label not in labelled:
                hint = f"Its labels are {', '.join(['latest', *labelled])}."
                raise WorkspaceError(f"The environment {name!r} has no label {label!r}.", hint)
            found = labelled[label]
        read_section(blank, found.fields["definition"], found.folder, found.folder)
        blank.version = str(found.number)
        return blank

    def label(self, name: str, version: str | int, labels: Sequence[str]) -> None:
        chosen = self.versions.get(name, version)
        for each in self.versions.history(name):
            others = [text for text in each.fields.get("labels", ()) if text not in labels]
            self.versions.update(each, {"labels": [*others, *labels] if each.number == chosen.number else others})

    def add_wheel(self, wheel: Path, exist_ok: bool) -> Path:
        if wheel.suffix != ".whl" or not wheel.is_file():
            raise ConfigurationError(f"file_path: {wheel} is not a wheel.", "Give the path of a .whl file.")
        kept = self._store.environments / "wheels" / wheel.name
        if kept.exists() and not exist_ok:
            raise WorkspaceError(f"The workspace already has {wheel.name}.", "Pass exist_ok=True to replace it.")
        kept.parent.mkdir(parents=True, exist_ok=True)
        return Path(shutil.copyfile(wheel, kept))


def save_folder(environment: Environment, folder: Path, overwrite: bool) -> None:
    if not overwrite and (present := [name for name in (DEFINITION_FILE, CONDA_FILE) if (folder / name).exists()]):
        raise ConfigurationError(f"{folder} already has {present[0]}.", "Pass overwrite=True, or give another folder.")
    document = _document(_self_contained(environment))
    packages = document.get("python", {}).pop(INLINE_PACKAGES, None)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / DEFINITION_FILE).write_text(json.dumps(document, indent=4) + "\n", encoding="utf-8")
        if packages:
            (folder / CONDA_FILE).write_text(to_text(packages), encoding="utf-8")
    except OSError as error:
        raise ConfigurationError(f"Cannot write in {folder}: {error.strerror}.", "Save it somewhere else.") from None


def load_folder(blank: Environment, folder: Path) -> Environment:
    file = folder / DEFINITION_FILE
    if not file.is_file():
        hint = "Give a folder that save_to_directory wrote. For a conda file alone, use from_conda_specification."
        raise ConfigurationError(f"path: {folder} has no {DEFINITION_FILE}.", hint)
    read_section(blank, read_mapping(file, "environment"), file, folder)
    python, docker = blank.python, blank.docker
    declared = python.conda_dependencies_file or python.has_own_list or python.user_managed_dependencies
    if not declared and (folder / CONDA_FILE).exists():
        python.conda_dependencies = CondaDependencies.from_file(folder / CONDA_FILE, "environment")
    if docker.base_dockerfile:
        docker.base_dockerfile = dockerfile_text(docker.base_dockerfile, folder, "baseDockerfile")
    elif not docker.base_image and (folder / DOCKERFILE).exists():
        docker.base_dockerfile = read_text(folder / DOCKERFILE, "environment")
    return blank


def _self_contained(environment: Environment) -> Environment:
    """A copy that holds what its files say, so that it outlasts them."""
    environment.check()
    twin, here = copy.deepcopy(environment), Path.cwd()
    python = twin.python
    python.catalogue_entry = python.entry_reference(here)
    if not python.user_managed_dependencies:
        python.conda_dependencies = python.resolve_dependencies(here)
    if twin.docker.base_dockerfile:
        twin.docker.base_dockerfile = dockerfile_text(
            twin.docker.base_dockerfile, python.base or here, "base_dockerfile"
        )
    return twin


def _document(environment: Environment) -> dict[str, Any]:
    document: dict[str, Any] = {}
    write_section(environment, document, environment.python.base or Path.cwd())
    return document
