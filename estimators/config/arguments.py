"""A script's arguments: a list that reaches it item for item, through no shell."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from estimators.config.data import ENTRY_SCHEMA, DataItem
from estimators.store import kinds


def _argument(value: Any) -> Any:
    if not isinstance(value, DataItem):
        kinds.scalar_text(value)
    return value


def _from_parameters(parameters: Any) -> list[Any]:
    """Each key, then its value. "", None and [] leave the key as a bare flag; a list is spread."""
    kinds.require(isinstance(parameters, Mapping))
    arguments = []
    for key, value in parameters.items():
        items = sorted(value, key=str) if isinstance(value, set | frozenset) else value
        items = items if isinstance(items, list | tuple | range) else [items]
        arguments += [key, *(item for item in items if item is not None and not (isinstance(item, str) and not item))]
    return [_argument(item) for item in arguments]


class CommandWithData(str):
    """A command that was given as a list with data objects in it, which `parts` keeps."""

    parts: list[Any]


def _command(value: Any) -> str:
    if isinstance(value, CommandWithData):
        return value
    if isinstance(value, list | tuple) and any(isinstance(item, DataItem) for item in value):
        command = CommandWithData(" ".join(map(str, value)))
        command.parts = [_argument(item) for item in value]
        return command
    if isinstance(value, list | tuple):
        return " ".join(kinds.scalar_text(item) for item in value)
    kinds.require(isinstance(value, str | os.PathLike))
    return kinds.scalar_text(value)


ARGUMENTS = kinds.list_of(
    kinds.Kind("a string, number or path", _argument, {"anyOf": [kinds.SCALAR_SCHEMA, ENTRY_SCHEMA]}),
    "['--epochs', 3], of strings, numbers, paths and data",
)
SCRIPT_PARAMETERS = kinds.Kind(
    "a dict such as {'--epochs': 3, '--fast': '', '--layers': [64, 32]}, of strings, numbers, data and flat lists",
    _from_parameters,
    {"type": "object"},
)
COMMAND = kinds.Kind("a line of shell, or a list of its parts", _command, {"type": ["string", "array"]})


def find_input(argument: os.PathLike[str], source: Path) -> Path | None:
    """The file or folder that a path argument names: in the source directory, or else from the current one."""
    path = os.path.expanduser(argument)
    return next((Path(os.path.abspath(each)) for each in (source / path, path) if os.path.exists(each)), None)
