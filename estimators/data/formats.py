"""How a tabular dataset's files are read, checked and written down as its record's `format`."""

from __future__ import annotations

import codecs
from collections.abc import Mapping
from enum import IntEnum
from typing import Any

from estimators.errors import ConfigurationError
from estimators.runtime.columns import DataType
from estimators.store import kinds

# SDK v1's spellings that Python does not know.
ENCODINGS = {"utf8bom": "utf-8", "iso88591": "latin-1", "windows1252": "cp1252"}
HEADERS = ("none", "first", "combine", "same")


class PromoteHeadersBehavior(IntEnum):
    NO_HEADERS = 0
    ONLY_FIRST_FILE_HAS_HEADERS = 1
    COMBINE_ALL_FILES_HEADERS = 2
    ALL_FILES_HAVE_SAME_HEADERS = 3


def table_format(kind: str, include_path: bool, types: Any, partition_format: str | None) -> dict[str, Any]:
    if types is not None and not (isinstance(types, Mapping) and all(isinstance(t, DataType) for t in types.values())):
        raise ConfigurationError(f"set_column_types cannot be {types!r}.", "Give {'age': DataType.to_long(), ...}.")
    return {
        "type": kind,
        "include_path": kinds.FLAG.check(include_path, "include_path"),
        "types": {str(name): [wanted.kind, list(wanted.formats)] for name, wanted in (types or {}).items()},
        "partition_format": kinds.TEXT.or_none().check(partition_format, "partition_format"),
    }


def delimited_options(
    separator: str = ",",
    header: Any = True,
    infer: bool = True,
    multi_line: bool = False,
    empty_as_string: bool = False,
    encoding: str = "utf8",
    decimal: str = ".",
    skip_rows: int = 0,
) -> dict[str, Any]:
    separator = "\t" if separator == "\\t" else separator
    if not isinstance(separator, str) or len(separator) != 1 or separator in '"\r\n':
        raise ConfigurationError(f"separator cannot be {separator!r}.", "Give one character, such as ';' or '\\t'.")
    if isinstance(header, int) and 0 <= header < len(HEADERS):
        header = "same" if header is True else HEADERS[header]
    return {
        "separator": separator,
        "header": kinds.one_of(*HEADERS).check(header, "header"),
        "infer": kinds.FLAG.check(infer, "infer_column_types"),
        "multi_line": kinds.FLAG.check(multi_line, "support_multi_line"),
        "empty_as_string": kinds.FLAG.check(empty_as_string, "empty_as_string"),
        "encoding": codec(encoding),
        "decimal": kinds.one_of(".", ",").check(decimal, "decimal"),
        "skip_rows": kinds.whole_number(0).check(skip_rows, "skip_rows"),
    }


def codec(encoding: str) -> str:
    name = ENCODINGS.get(str(encoding).lower().replace("-", ""), str(encoding))
    try:
        "".encode(name)
        return codecs.lookup(name).name
    except LookupError:
        raise ConfigurationError(f"encoding cannot be {encoding!r}.", "Give one such as 'utf8' or 'latin1'.") from None
