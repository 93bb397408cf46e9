"""The kinds of value that parameters, files and settings take, each with its check and its schema."""

from __future__ import annotations

import numbers
import os
import re
from collections.abc import Callable, Mapping
from typing import Any, Generic, TypeVar

from estimators.errors import ConfigurationError
from estimators.store.secret_names import Secret

T = TypeVar("T")
SIZE_PATTERN = r"^([0-9]+(?:\.[0-9]+)?) ?([kKmMgGtT]?)(?:[iI]?[bB])?$"
TRUTHS = {"true": True, "yes": True, "on": True, "1": True, "false": False, "no": False, "off": False, "0": False}


class Kind(Generic[T]):
    """`convert` returns the clean value, or raises TypeError or ValueError."""

    def __init__(self, wanted: str, convert: Callable[[Any], T], schema: Mapping[str, Any]) -> None:
        self.wanted = wanted
        self.convert = convert
        self.schema = schema

    def check(self, value: object, name: str) -> T:
        try:
            return self.convert(value)
        except (TypeError, ValueError, OverflowError):
            from estimators.store.credentials import redact

            shown = redact(repr(value))
            shown = shown if len(shown) <= 80 else shown[:77] + "..."
            raise ConfigurationError(f"{name} cannot be {shown}.", f"Give {self.wanted}.") from None

    def or_none(self) -> Kind[T | None]:
        schema = {"anyOf": [self.schema, {"type": "null"}]}
        return Kind(self.wanted, lambda value: None if value is None else self.convert(value), schema)


def require(condition: object) -> None:
    if not condition:
        raise ValueError


def scalar_text(value: Any) -> str:
    """The text of a string, number or path. No process can be given a NUL."""
    if isinstance(value, Secret):
        hint = "Put it there, and read the variable in the script. An argument would show in lists of processes."
        raise ConfigurationError(f"{value!r} can only be a value of environment_variables.", hint)
    require(isinstance(value, str | numbers.Number | os.PathLike) or type(value).__module__ == "numpy")
    require(not getattr(value, "shape", ()))
    if isinstance(value, os.PathLike):
        text = os.fsdecode(value)
    elif isinstance(value, str):
        text = str.__str__(value)  # Of an enum that is a string, its value and not its name.
    else:
        text = str(value)
    require("\0" not in text)
    text.encode("utf-8", "surrogateescape")
    return text


def _text(value: Any) -> str:
    require(isinstance(value, str | os.PathLike) and scalar_text(value).strip())
    return scalar_text(value)


def _flag(value: Any) -> bool:
    require(str(value).lower() in TRUTHS)
    return TRUTHS[str(value).lower()]


def _as_number(value: Any) -> Any:
    """A YAML number that kept its spelling, such as 1e5 or 86_400, is still a number."""
    if isinstance(value, str) and str(getattr(value, "tag", "")).endswith((":int", ":float")):
        return int(float(value)) if float(value).is_integer() else float(value)
    return value


def whole_number(least: int) -> Kind[int]:
    def convert(value: Any) -> int:
        value = _as_number(value)
        require(isinstance(value, numbers.Integral) and not isinstance(value, bool) and int(value) >= least)
        return int(value)

    return Kind(f"a whole number, {least} or more", convert, {"type": "integer", "minimum": least})


def _seconds(value: Any) -> float:
    value = _as_number(value)
    require(isinstance(value, numbers.Real) and not isinstance(value, bool) and 0 < float(value) < float("inf"))
    return int(value) if value == int(value) else float(value)


def size_in_bytes(size: object) -> int:
    match = re.fullmatch(SIZE_PATTERN, str(size))
    if match is None:
        raise ValueError
    return int(float(match[1]) * 1024 ** " kmgt".index(match[2].lower() or " "))


def _size(value: Any) -> str:
    # A bare 2 would be two bytes, which nobody means.
    require(1 << 20 <= size_in_bytes(value) < 1 << 63)
    return str(value)


def _date(value: Any) -> str:
    import datetime

    day = value.date() if isinstance(value, datetime.datetime) else value
    return datetime.date.fromisoformat(str(day)).isoformat()


def one_of(*choices: str, aliases: Mapping[str, str] | None = None) -> Kind[str]:
    """A word from a list, in any letter case."""
    words = {choice: choice for choice in choices} | dict(aliases or {})
    by_lower = {word.lower(): choice for word, choice in words.items()}

    def convert(value: Any) -> str:
        require(str(value).lower() in by_lower)
        return by_lower[str(value).lower()]

    return Kind(" or ".join(map(repr, choices)), convert, {"enum": list(words)})


def list_of(item: Kind[T], example: str) -> Kind[list[T]]:
    def convert(value: Any) -> list[T]:
        require(isinstance(value, list | tuple | set | frozenset))
        return [item.convert(each) for each in (value if isinstance(value, list | tuple) else sorted(value))]

    return Kind(f"a list such as {example}", convert, {"type": "array", "items": item.schema})


def instance_of(cls: type[T]) -> Kind[T]:
    def convert(value: Any) -> T:
        require(isinstance(value, cls))
        return value  # type: ignore[no-any-return]

    return Kind(f"an object of the class {cls.__name__}", convert, {"type": "object"})


def _text_map(value: Any) -> dict[str, str]:
    require(isinstance(value, Mapping))
    return {_text(key): scalar_text(item) for key, item in value.items()}


def _variable(value: Any) -> str | Secret:
    if isinstance(value, Mapping) and [str(key).lower() for key in value] == ["secret"]:
        return Secret(scalar_text(*value.values()))
    return value if isinstance(value, Secret) else scalar_text(value)


def _variables(value: Any) -> dict[str, str | Secret]:
    """The error names one variable and quotes none, since any of them may be a token."""
    require(isinstance(value, Mapping))
    variables = {}
    for name, item in value.items():
        try:
            require("=" not in _text(name))
            variables[_text(name)] = _variable(item)
        except (TypeError, ValueError):
            message = f"environment_variables cannot hold {str(name).partition('=')[0]!r} as it is given."
            raise ConfigurationError(message, f"Give {VARIABLES.wanted}.") from None
    return variables


SCALAR_SCHEMA = {"type": ["string", "number", "boolean"]}
MAP_SCHEMA = {"type": "object", "additionalProperties": SCALAR_SCHEMA}
SECRET_SCHEMA = {
    "type": "object",
    "properties": {"secret": {"type": "string", "description": "The secret's name."}},
    "required": ["secret"],
    "additionalProperties": False,
}

ANYTHING: Kind[Any] = Kind("anything", lambda value: value, {})
TEXT = Kind("a non-empty string", _text, {"type": "string", "minLength": 1})
SCALAR = Kind("a string or a number", scalar_text, SCALAR_SCHEMA)
FLAG = Kind("true or false", _flag, {"type": "boolean"})
COUNT = whole_number(1)
SECONDS = Kind("a number of seconds above 0", _seconds, {"type": "number", "exclusiveMinimum": 0})
SIZE = Kind(
    "a size of 1 MiB or more, such as '512m' or '2g'", _size, {"type": ["string", "integer"], "pattern": SIZE_PATTERN}
)
DATE = Kind("a date such as '2019-12-01'", _date, {"type": "string", "format": "date"})
TEXTS = list_of(TEXT, "['first', 'second']")
TEXT_MAP = Kind("a mapping of strings", _text_map, MAP_SCHEMA)
VARIABLES = Kind(
    "a mapping of names to strings, numbers or secrets, such as {'SEED': 1, 'HF_TOKEN': Secret('HF_TOKEN')}",
    _variables,
    {"type": "object", "additionalProperties": {"anyOf": [SCALAR_SCHEMA, SECRET_SCHEMA]}},
)
