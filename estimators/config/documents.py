"""Copy sections to and from YAML documents. Writing changes only what differs, so comments stay."""

from __future__ import annotations

import os
from collections.abc import Mapping, MutableMapping
from pathlib import Path
from typing import Any

from estimators.config.arguments import CommandWithData, find_input
from estimators.config.conda_dependencies import CondaDependencies
from estimators.config.data import DataEntry, DataItem, DataReferenceConfiguration
from estimators.config.python_section import PACKAGE_SOURCES, PythonSection
from estimators.config.section import Field, Section
from estimators.errors import ConfigurationError, warn
from estimators.runtime.run import Run
from estimators.store import kinds
from estimators.store.credentials import redact
from estimators.store.keys import fold, located, match_keys
from estimators.store.secret_names import Secret
from estimators.store.text_files import find_path
from estimators.store.yaml_files import Verbatim, read_mapping

INLINE_PACKAGES = "condaDependencies"
# Fields that hold a path relative to the source directory.
PATH_FIELDS = ("conda_dependencies_file", "pip_requirements_file", "catalogue_entry")


def read_section(section: Section, document: Any, file: Path, base: Path) -> None:
    """Relative paths start at `base`."""
    where = str(file)
    fields = {field.key: field for field in section.fields().values()}
    extra = [INLINE_PACKAGES] if isinstance(section, PythonSection) else []
    spellings = match_keys(document, [*fields, *extra, *section.INERT], where)
    for key, field in fields.items():
        if key in spellings and (value := document[spellings[key]]) is not None:
            with located(document, spellings[key], where):
                _read_field(section, field, value, file, base)
    if isinstance(section, PythonSection):
        section.anchor(base)
        if inline := document.get(spellings.get(INLINE_PACKAGES)):
            with located(document, spellings[INLINE_PACKAGES], where):
                if others := section.additions():
                    hint = "Move those packages into the list."
                    raise ConfigurationError(f"{INLINE_PACKAGES} is the whole list; it excludes {others[0]}.", hint)
                inline = kinds.instance_of(dict).check(inline, INLINE_PACKAGES)
                section.conda_dependencies = CondaDependencies.from_mapping(inline, base, where)


def _read_field(section: Section, field: Field[Any], value: Any, file: Path, base: Path) -> None:
    if field.section is None:
        setattr(section, field.name, field.kind.check(_from_yaml(field, value, file, base), field.key))
        return
    if field.name == "environment" and isinstance(value, str):
        file = find_path(value, base)
        value = read_mapping(file, field.key)
    if not isinstance(value, Mapping):
        raise ConfigurationError(f"{field.key} cannot be {value!r}.", "Indent its `key: value` lines below it.")
    read_section(getattr(section, field.name), value, file, base)


def _from_yaml(field: Field[Any], value: Any, file: Path, base: Path) -> Any:
    """Turn the mappings that name data into objects."""

    def item(container: Any, key: Any) -> Any:
        if not isinstance(container[key], Mapping):
            return container[key]
        with located(container, key, str(file)):
            return _read_data(container[key], field.name, file, base)

    if field.name in ("arguments", "command", "inputs") and isinstance(value, list):
        return [item(value, index) for index in range(len(value))]
    if field.name in ("data", "output_data", "data_references") and isinstance(value, Mapping):
        return {name: item(value, name) for name in value}
    if field.name == "resume_from":
        return str(find_path(value, base)) if isinstance(value, str) else item([value], 0)
    return value


def _read_data(document: Mapping[str, Any], field: str, file: Path, base: Path) -> Any:
    entry = DataReferenceConfiguration() if field == "data_references" else DataEntry()
    read_section(entry, _from_sdk_form(document), file, base)
    entry.check()
    if isinstance(entry, DataEntry) and entry.subject == "path" and "://" not in str(entry.path):
        entry.path = str(path := find_path(str(entry.path), base))
        return path if field == "arguments" and len(document) == 1 else entry
    return entry


def _from_sdk_form(document: Mapping[str, Any]) -> Mapping[str, Any]:
    """SDK v1 wrote an input's place under dataLocation."""
    if not isinstance(location := document.get("dataLocation"), Mapping):
        return document
    parts = {fold(key): part for key, part in location.items() if isinstance(part, Mapping)}
    dataset, path = parts.get("dataset", {}), parts.get("datapath", {})
    form = {"dataset": dataset.get("name"), "version": dataset.get("version"), "mode": document.get("mechanism")}
    form |= {"datasetId": None if dataset.get("name") else dataset.get("id"), "path": path.get("relativePath")}
    return form | {"datastore": path.get("datastoreName"), "pathOnCompute": document.get("pathOnCompute")}


def write_section(section: Section, document: MutableMapping[Any, Any], base: Path) -> None:
    """Bring the document up to date. A default is left out unless the document has its key."""
    spellings = {fold(key): key for key in document}
    values = {name: getattr(section, name) for name in section.fields()}
    if isinstance(section, PythonSection):
        values |= _package_sources(section, base)
    for name, field in section.fields().items():
        key, value = spellings.get(fold(field.key), field.key), values[name]
        if field.section is not None:
            child = document[key] if isinstance(document.get(key), MutableMapping) else {}
            write_section(value, child, base)
            if (child or isinstance(document.get(key), str)) and child is not document.get(key):
                document[key] = child
        elif field.secret:
            if document.get(key) is not None:
                document[key] = None
            if value:
                warn(f"The registry's {name} is not saved. Use `docker login`, or set it again after loading.")
        elif key in document:
            if not _says(field, document[key], value, base):
                update(document, key, to_plain(value, name, base))
        elif value != field.default or (name in ("use_docker", "enabled") and section.is_given(name)):
            document[key] = to_plain(value, name, base)
    if isinstance(section, PythonSection):
        key = spellings.get(fold(INLINE_PACKAGES), INLINE_PACKAGES)
        if not section.has_own_list:
            document.pop(key, None)
        elif not _lists(document.get(key), section.conda_dependencies, base):
            update(document, key, to_plain(section.conda_dependencies.as_dict(), INLINE_PACKAGES, base))


def _package_sources(section: PythonSection, base: Path) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for name in PATH_FIELDS:
        path = getattr(section, name)
        if path and section.base not in (None, base) and (name != "catalogue_entry" or path.endswith(".yml")):
            values[name] = os.path.relpath(str(find_path(path, section.base or base)), str(base))
    if section.has_own_list:
        values |= {name: section.fields()[name].default for name in PACKAGE_SOURCES}
    return values


def _says(field: Field[Any], written: Any, value: Any, base: Path) -> bool:
    if written is None:
        return bool(value == field.default)
    try:
        return bool(field.kind.convert(_from_yaml(field, written, base, base)) == value)
    except (TypeError, ValueError, ConfigurationError):
        return False


def _lists(written: Any, dependencies: CondaDependencies, base: Path) -> bool:
    return bool(written) and CondaDependencies.from_mapping(written, base, "").as_dict() == dependencies.as_dict()


def to_plain(value: Any, name: str, base: Path) -> Any:
    if isinstance(value, Secret):
        return {"secret": value.name}
    if isinstance(value, Run):
        return {"run": value.id}
    if isinstance(value, DataItem | DataReferenceConfiguration):
        entry: dict[str, Any] = {}
        write_section(value.to_entry() if isinstance(value, DataItem) else value, entry, base)
        return entry
    if isinstance(value, CommandWithData):
        return to_plain(value.parts, name, base)
    if name == "resume_from" and isinstance(value, str):
        return str(find_path(value, Path.cwd()))
    if name in ("inputs", "data") and isinstance(value, os.PathLike):
        return {"path": str(find_path(os.fspath(value), Path.cwd()))}
    if isinstance(value, os.PathLike):
        path = find_input(value, base)
        if path is None:
            return os.fspath(value)
        is_inner = not os.path.isabs(value) and path.is_relative_to(base)
        return {"path": os.fspath(value) if is_inner else str(path)}
    if isinstance(value, Mapping):
        return {str(key): to_plain(item, name, base) for key, item in value.items()}
    if isinstance(value, list):
        return [to_plain(item, name, base) for item in value]
    if isinstance(value, bool) and name == "arguments":
        return str(value)
    if value is None or type(value) in (bool, int, float, Verbatim):
        return value
    text = kinds.SCALAR.check(value, f"{name}, to be saved,")
    if redact(text) != text:
        warn(f"The login in a URL of {name} is not saved. Write it as ${{VARIABLE}}, or keep it in ~/.netrc.")
    return redact(text)


def update(container: Any, key: Any, value: Any) -> None:
    """Assign in place as far down as possible, since comments hang on the containers."""
    old = container.get(key) if isinstance(container, Mapping) else container[key]
    if isinstance(old, MutableMapping) and isinstance(value, Mapping):
        for gone in [name for name in old if name not in value]:
            del old[gone]
        for name, item in value.items():
            update(old, name, item)
    elif isinstance(old, list) and isinstance(value, list):
        while len(old) > len(value):
            old.pop()
        for index in range(len(old)):
            update(old, index, value[index])
        old.extend(value[len(old) :])
    elif old is None or str(old) != str(value):
        container[key] = value
