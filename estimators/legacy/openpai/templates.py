"""Protocol v2's `<% $parameters.name %>`: a lookup by dots and indices, with no escaping and no logic."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

TEMPLATE = re.compile(r"<%\s*(.*?)\s*%>")


def render(text: str, values: Mapping[str, Any], unresolved: list[str]) -> str:
    """A name with no value stays in the text, and is added to `unresolved`."""

    def fill(match: re.Match[str]) -> str:
        value: Any = values
        for key in re.sub(r"\[(\d+)\]", r".\1", match[1]).split("."):
            value = _item(value, key)
        if value is None:
            unresolved.append(match[0])
        return match[0] if value is None else as_javascript_text(value)

    return TEMPLATE.sub(fill, text)


def _item(value: Any, key: str) -> Any:
    if not isinstance(value, list | Mapping):
        return None
    pairs = enumerate(value) if isinstance(value, list) else value.items()
    return next((item for name, item in pairs if str(name) == key), None)


def as_javascript_text(value: Any) -> str:
    """OpenPAI's server was JavaScript, which writes `1e-3` as 0.001, `2.0` as 2 and `[1, 2]` as 1,2."""
    tag = str(getattr(value, "tag", "")).rpartition(":")[2] if isinstance(value, str) else ""
    if tag == "bool" or isinstance(value, bool):
        return str(value).lower()
    if tag == "int":
        return str(_integer(value.replace("_", "")))
    if tag == "float" or isinstance(value, float):
        return _number_text(float(re.sub(r"(?i)_|\.(?=inf|nan)", "", str(value))))
    if isinstance(value, list):
        return ",".join("" if item is None else as_javascript_text(item) for item in value)
    return "[object Object]" if isinstance(value, Mapping) else str(value)


def _integer(digits: str) -> int:
    """In YAML a leading 0 means octal, and 0b, 0o and 0x name their base."""
    if re.fullmatch(r"[-+]?0[0-7]+", digits):
        return int(digits, 8)
    return int(digits, 0) if re.search("[box]", digits) else int(digits)


def _number_text(number: float) -> str:
    if not math.isfinite(number):
        return str(Decimal(number))
    digits = Decimal(repr(number + 0.0)).normalize()
    return format(digits, "f" if not number or 1e-6 <= abs(number) < 1e21 else "e")
