"""Check what scripts pass, and turn it (NumPy numbers, tensors, Chainer variables) into plain JSON values."""

import numbers
import sys
import warnings
from typing import Any, Dict, List, Mapping, Optional, Type

from .errors import ConfigurationError, EstimatorWarning


def plain(value: Any, name: str) -> Any:
    if value is None or isinstance(value, (bool, int, float, str)):
        return value
    if isinstance(value, (list, tuple, range)):
        return [plain(item, name) for item in value]
    if isinstance(value, dict):
        return {str(key): plain(item, name) for key, item in value.items()}
    if isinstance(value, numbers.Integral):
        return int(value)
    if isinstance(value, numbers.Real):
        return float(value)
    if hasattr(value, "tolist"):
        return plain(value.tolist(), name)
    if hasattr(value, "numpy"):
        return plain(value.numpy(), name)
    if hasattr(value, "array"):
        return plain(value.array, name)
    if hasattr(value, "__float__"):
        return float(value)
    raise TypeError(f"cannot log a {type(value).__name__} as {name!r}: give a number, a string or a list of them")


def texts(values: Any, parameter: str) -> Dict[str, Optional[str]]:
    """Tags and properties are text. A tag may have no value."""
    if values is not None and not isinstance(values, Mapping):
        raise ConfigurationError(f"{parameter} cannot be {values!r}.", "Give a dict such as {'model': 'mlp'}.")
    return {str(key): None if value is None else str(value) for key, value in (values or {}).items()}


def names_of(names: Any) -> List[str]:
    """One name, or several."""
    return [names] if isinstance(names, str) else [str(name) for name in names or ()]


def required_name(name: Any, parameter: str) -> str:
    if not isinstance(name, str) or not name.strip():
        raise ConfigurationError(f"{parameter} cannot be {name!r}.", "Give a non-empty string.")
    return name


def has_all(found: Mapping[str, Any], wanted: Any) -> bool:
    """`wanted` is a name, a dict of names and values, or a list of names and [name, value] pairs."""
    if isinstance(wanted, str):
        return wanted in found
    items = wanted.items() if isinstance(wanted, Mapping) else wanted or ()
    pairs = ((item, None) if isinstance(item, str) else item for item in items)
    return all(key in found and (value is None or found[key] == str(value)) for key, value in pairs)


def refuse_overwriting(old: Mapping[str, Any], new: Mapping[str, Any]) -> None:
    for key, value in new.items():
        if old.get(key, value) != value:
            raise ConfigurationError(f"The property {key!r} is already {old[key]!r}.", "Use a tag for what changes.")


def caution(message: str, category: Type[Warning] = EstimatorWarning) -> None:
    """Warn at the first line outside this package."""
    package, frame, level = __name__.split(".")[0], sys._getframe(), 1
    while frame.f_back is not None and frame.f_globals.get("__name__", "").split(".")[0] == package:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def no_effect(**parameters: Any) -> None:
    """Name those of the parameters that were given."""
    given = [name for name, value in parameters.items() if value is not None and value is not False]
    if given:
        caution(f"{', '.join(given)} has no effect here.")
