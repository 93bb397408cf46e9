"""How commands print: a table for people, or JSON for programs."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Annotated, Any

import typer

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def print_json(value: object) -> None:
    print(json.dumps(_strict(value), indent=2), flush=True)


def _strict(value: Any) -> Any:
    """JSON has no NaN or Infinity, so they are spelt as strings."""
    if isinstance(value, float) and not math.isfinite(value):
        return json.dumps(value)
    if isinstance(value, Mapping):
        return {key: _strict(item) for key, item in value.items()}
    return [_strict(item) for item in value] if isinstance(value, list | tuple) else value


def print_table(rows: Iterable[Sequence[object]], indent: str = "") -> None:
    for line in table_lines(rows):
        print(indent + line)


def printable(text: object) -> str:
    """A job chose its names, and they must not drive the terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", lambda control: f"\\x{ord(control[0]):02x}", str(text))


def table_lines(rows: Iterable[Sequence[object]]) -> Iterator[str]:
    """Plain columns that are never cut short, so that an id can be copied or piped."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        yield "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip()
