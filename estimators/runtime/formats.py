"""How a tabular dataset's files are read, checked and written down as its record's `format`."""

import codecs
import numbers
import os
from enum import IntEnum
from typing import Any, Dict, Mapping, Sequence

from .columns import TRUTHS, DataType
from .errors import ConfigurationError
from .values import required_name

# SDK v1's spellings that Python does not know.
ENCODINGS = {"utf8bom": "utf-8", "iso88591": "latin-1", "windows1252": "cp1252"}
HEADERS = ("none", "first", "combine", "same")
FLAGS = {**TRUTHS, "on": True, "off": False}


class PromoteHeadersBehavior(IntEnum):
    NO_HEADERS = 0
    ONLY_FIRST_FILE_HAS_HEADERS = 1
    COMBINE_ALL_FILES_HEADERS = 2
    ALL_FILES_HAVE_SAME_HEADERS = 3


def table_format(kind: str, include_path: bool, types: Any, partition_format: Any) -> Dict[str, Any]:
    if types is not None and not (isinstance(types, Mapping) and all(isinstance(t, DataType) for t in types.values())):
        raise ConfigurationError(f"set_column_types cannot be {types!r}.", "Give {'age': DataType.to_long(), ...}.")
    if partition_format is not None:
        text = os.fspath(partition_format) if isinstance(partition_format, os.PathLike) else partition_format
        partition_format = required_name(text, "partition_format")
    return {
        "type": kind,
        "include_path": _flag(include_path, "include_path"),
        "types": {str(name): [wanted.kind, list(wanted.formats)] for name, wanted in (types or {}).items()},
        "partition_format": partition_format,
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
) -> Dict[str, Any]:
    separator = "\t" if separator == "\\t" else separator
    if not isinstance(separator, str) or len(separator) != 1 or separator in '"\r\n':
        raise ConfigurationError(f"separator cannot be {separator!r}.", "Give one character, such as ';' or '\\t'.")
    if isinstance(header, int) and 0 <= header < len(HEADERS):
        header = "same" if header is True else HEADERS[header]
    if not isinstance(skip_rows, numbers.Integral) or isinstance(skip_rows, bool) or int(skip_rows) < 0:
        raise ConfigurationError(f"skip_rows cannot be {skip_rows!r}.", "Give a whole number, 0 or more.")
    return {
        "separator": separator,
        "header": _one_of(HEADERS, header, "header"),
        "infer": _flag(infer, "infer_column_types"),
        "multi_line": _flag(multi_line, "support_multi_line"),
        "empty_as_string": _flag(empty_as_string, "empty_as_string"),
        "encoding": _codec(encoding),
        "decimal": _one_of((".", ","), decimal, "decimal"),
        "skip_rows": int(skip_rows),
    }


def json_lines_options(invalid_lines: str, encoding: str) -> Dict[str, Any]:
    return {"invalid_lines": _one_of(("error", "drop"), invalid_lines, "invalid_lines"), "encoding": _codec(encoding)}


def _flag(value: Any, parameter: str) -> bool:
    if str(value).lower() not in FLAGS:
        raise ConfigurationError(f"{parameter} cannot be {value!r}.", "Give true or false.")
    return FLAGS[str(value).lower()]


def _one_of(choices: Sequence[str], value: Any, parameter: str) -> str:
    if str(value).lower() not in choices:
        raise ConfigurationError(f"{parameter} cannot be {value!r}.", f"Give {' or '.join(map(repr, choices))}.")
    return str(value).lower()


def _codec(encoding: str) -> str:
    name = ENCODINGS.get(str(encoding).lower().replace("-", ""), str(encoding))
    try:
        "".encode(name)
        return codecs.lookup(name).name
    except LookupError:
        raise ConfigurationError(f"encoding cannot be {encoding!r}.", "Give one such as 'utf8' or 'latin1'.") from None
