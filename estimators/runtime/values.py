"""Turn what scripts log (NumPy numbers, tensors, Chainer variables) into plain JSON values."""

import numbers
from typing import Any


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
