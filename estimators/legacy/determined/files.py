"""Determined's experiment files. They are read and checked in full, but name no script that could run here."""

from __future__ import annotations

from pathlib import Path
from typing import Any, NoReturn

from estimators.errors import ConfigurationError, UnsupportedError
from estimators.runtime.shims.determined.config import checked
from estimators.runtime.shims.determined.fields import FieldError
from estimators.store.keys import located
from estimators.store.yaml_files import Verbatim, read_mapping

ROLE = "Determined experiment"
HINT = "Pass this configuration to determined.experimental.keras.init in a script, and run `estimators legacy SCRIPT`."


def read_experiment_file(path: Path) -> dict[str, Any]:
    """The configuration, with Determined's defaults."""
    document = read_mapping(path, ROLE)
    try:
        return checked(_plain(document))
    except FieldError as error:
        with located(*_nearest(document, error.path), str(path)):
            raise (UnsupportedError if error.is_valid else ConfigurationError)(error.message, error.hint) from None


def refuse_experiment_file(path: Path) -> NoReturn:
    entrypoint = read_experiment_file(path)["entrypoint"]
    with located(read_mapping(path, ROLE), "entrypoint", str(path)):
        if entrypoint:
            message = f"entrypoint {entrypoint!r} is a class of Determined's Trial API, which is not supported."
            raise UnsupportedError(message, HINT)
        raise ConfigurationError("This Determined experiment names no code to run.", HINT)


def _nearest(document: Any, path: tuple[Any, ...]) -> tuple[Any, Any]:
    """The last key of the path that the file has, and what holds it."""
    found = document, None
    for key in path:
        if key not in (range(len(document)) if isinstance(document, list) else document):
            break
        found, document = (document, key), document[key]
        if not isinstance(document, list | dict):
            break
    return found


def _plain(value: Any) -> Any:
    """To Determined, `1e-4` is a number."""
    if isinstance(value, dict):
        return {str(key): _plain(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_plain(each) for each in value]
    if isinstance(value, Verbatim) and value.tag.endswith((":int", ":float", ":bool")):
        from ruamel.yaml import YAML

        return YAML(typ="safe", pure=True).load(str(value))
    return str(value) if isinstance(value, str) else value
