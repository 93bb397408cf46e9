"""Run configuration files: where they are, and where their relative paths start."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

from estimators.config.documents import read_section, write_section
from estimators.config.section import Section
from estimators.errors import ConfigurationError
from estimators.runtime.records import write_atomically
from estimators.store.archives import is_archive
from estimators.store.keys import fold, located
from estimators.store.text_files import find_path
from estimators.store.yaml_files import read_mapping, to_text

PROJECT_FOLDERS = (".azureml", "aml_config")


def locate(path: Path, name: str | None) -> Path:
    """The file itself, or the one called `name` in a project folder, whether or not it exists."""
    path = Path(os.path.abspath(path.expanduser()))
    if name is None:
        if path.is_dir():
            raise ConfigurationError(f"{path} is a folder.", "Give a file, or a project folder and a name.")
        return path
    names = (name, f"{name}.runconfig", f"{name}.yml")
    candidates = [path / folder / each for folder in (*PROJECT_FOLDERS, ".") for each in names]
    return next((file for file in candidates if file.is_file()), candidates[0])


def project_folder(file: Path) -> Path:
    return file.parent.parent if file.parent.name in PROJECT_FOLDERS else file.parent


def _spelling(document: Any, key: str) -> Any:
    return next((written for written in document if fold(written) == fold(key)), key)


def _source_directory(written: object, file: Path) -> Path:
    return find_path(str(written), file.parent) if written else project_folder(file)


def load_run_configuration(configuration: Any, file: Path, source_directory: str | os.PathLike[str] | None) -> None:
    document = read_mapping(file, "run configuration")
    written = document.get(_spelling(document, "sourceDirectory"))
    source = _source_directory(written, file)
    if source_directory is not None:
        source = find_path(os.fspath(source_directory), Path.cwd())
    elif written and not os.path.isdir(source) and not is_archive(source):
        with located(document, _spelling(document, "sourceDirectory"), str(file)):
            raise ConfigurationError(f"sourceDirectory {source} is not a folder.", f"It starts at {file.parent}.")
    read_section(configuration, document, file, source)
    configuration.source_directory = str(source)
    configuration._file = file


def save_run_configuration(configuration: Any, file: Path, separate_environment: bool) -> None:
    configuration.check()
    origin = getattr(configuration, "_file", None)
    template = origin if origin and origin.is_file() else file
    document = read_mapping(template, "run configuration") if template.is_file() else {}
    absolute = configuration.source_directory
    source = Path(os.path.abspath(absolute or project_folder(file)))
    environment_key = _spelling(document, "environment")
    environment_file = _environment_file(file) if separate_environment else None
    if isinstance(document.get(environment_key), str) and template == file:
        environment_file = find_path(document[environment_key], source)

    source_key = _spelling(document, "sourceDirectory")
    written = document.get(source_key)
    if _source_directory(written, file) != source:
        written = os.path.relpath(source, file.parent)
    configuration.source_directory = written and str(written)
    try:
        write_section(configuration, document, source)
    finally:
        configuration.source_directory = absolute
    if environment_file:
        _save_environment(configuration.environment, environment_file, source)
        document[environment_key] = os.path.relpath(environment_file, source)
    _write(file, document)


def _environment_file(file: Path) -> Path:
    """Outside a project's own folder, environment.yml is most likely the user's conda file."""
    return file.with_name("environment.yml" if file.parent.name in PROJECT_FOLDERS else f"{file.stem}.environment.yml")


def _save_environment(environment: Section, file: Path, base: Path) -> None:
    document = read_mapping(file, "environment") if file.is_file() else {}
    write_section(environment, document, base)
    _write(file, document)


def _write(file: Path, document: object) -> None:
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(str(file.resolve()), to_text(document))
    except OSError as error:
        raise ConfigurationError(f"Cannot write {file}: {error.strerror}.", "Save it somewhere else.") from None
