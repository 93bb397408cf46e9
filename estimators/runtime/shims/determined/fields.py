"""Checks for the fields of an experiment's configuration. The client and the job use the same ones."""

import math
from typing import Any, Callable, Dict, Mapping, Optional, Tuple

from ...errors import ConfigurationError, nearest_hint

Path = Tuple[Any, ...]
Check = Callable[[Any, Path], Any]
# For each key, its check and its default.
Fields = Mapping[str, Tuple[Check, Any]]
REQUIRED = object()


class FieldError(ConfigurationError):
    """`path` leads to the field, so that a file's reader can add its line."""

    def __init__(self, path: Path, problem: str, hint: Optional[str], is_valid: bool = False) -> None:
        super().__init__(f"{'.'.join(map(str, path)) or 'The configuration'} {problem}.", hint)
        self.path, self.is_valid = path, is_valid


def wrong(value: Any, path: Path, wanted: str) -> FieldError:
    return FieldError(path, f"cannot be {value!r:.80}", f"Give {wanted}.")


def unsupported(hint: str) -> Check:
    def check(value: Any, path: Path) -> None:
        raise FieldError(path, "is not supported", hint, is_valid=True)

    return check


def anything(value: Any, path: Path) -> Any:
    return value


def text(value: Any, path: Path) -> str:
    if not isinstance(value, str) or not value.strip():
        raise wrong(value, path, "a non-empty string")
    return value


def flag(value: Any, path: Path) -> bool:
    word = str(value).lower()
    if word not in ("true", "false", "yes", "no", "on", "off"):
        raise wrong(value, path, "true or false")
    return word in ("true", "yes", "on")


def number(above: float = -math.inf) -> Check:
    """Text counts too: PyYAML, which scripts use, reads 1e-4 as a string."""

    def check(value: Any, path: Path) -> float:
        try:
            if not isinstance(value, bool) and above < float(value) < math.inf:
                return float(value)
        except (TypeError, ValueError, OverflowError):
            pass
        raise wrong(value, path, f"a number above {above:g}" if above > -math.inf else "a number")

    return check


def whole(least: float = -math.inf, most: float = math.inf) -> Check:
    def check(value: Any, path: Path) -> int:
        try:
            if not isinstance(value, bool) and float(value).is_integer() and least <= float(value) <= most:
                return int(float(value))
        except (TypeError, ValueError, OverflowError):
            pass
        if most < math.inf:
            raise wrong(value, path, f"a whole number from {least} to {most}")
        raise wrong(value, path, f"a whole number, {least} or more" if least > -math.inf else "a whole number")

    return check


def one_of(*choices: str) -> Check:
    def check(value: Any, path: Path) -> Any:
        if value not in choices:
            raise FieldError(path, f"cannot be {value!r:.80}", nearest_hint(str(value), choices))
        return value

    return check


def list_of(item: Check, may_be_empty: bool = True) -> Check:
    def check(value: Any, path: Path) -> Any:
        if not isinstance(value, list) or not (value or may_be_empty):
            raise wrong(value, path, "a list" if may_be_empty else "a list of one value or more")
        return [item(each, (*path, index)) for index, each in enumerate(value)]

    return check


def mapping(value: Any, path: Path) -> Dict[str, Any]:
    if not isinstance(value, dict):
        raise wrong(value, path, "keys with their values")
    return value


def section(fields: Fields) -> Check:
    """A key with no value is as if it were left out."""

    def check(value: Any, path: Path) -> Dict[str, Any]:
        given, checked = mapping(value, path), {}
        for key in given:
            if key not in fields:
                raise FieldError((*path, key), "is not a field", nearest_hint(str(key), fields))
        for key, (check_field, default) in fields.items():
            found = default if given.get(key) is None else given[key]
            if found is REQUIRED:
                raise FieldError((*path, key), "is missing", "Add it.")
            checked[key] = None if found is None else check_field(found, (*path, key))
        return checked

    return check
