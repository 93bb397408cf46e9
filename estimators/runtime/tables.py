"""Read a tabular dataset's files into one pandas DataFrame."""

import json
import re
from bisect import bisect_right
from datetime import datetime
from importlib import import_module
from itertools import accumulate
from typing import Any, Dict, List, Mapping, Optional, Sequence, Tuple

from .columns import DataType, Where, convert, infer
from .delimited import Sheet, read_lines, read_sheet, refusal
from .errors import ConfigurationError, nearest_hint
from .values import caution

# Each file's path here, and where it came from.
Files = Sequence[Tuple[str, str]]
Format = Mapping[str, Any]
DATE_PARTS = {"yyyy": "%Y", "MM": "%m", "dd": "%d", "HH": "%H", "mm": "%M", "ss": "%S"}
PARTITION = re.compile(r"\{(\w+)(?::([^}]+))?\}")
EARLIEST, LATEST = datetime(1677, 9, 22), datetime(2262, 4, 11)


def read_frame(files: Files, format: Format, strict: bool, strict_dates: bool) -> Any:
    pandas = needed("pandas")
    if format["type"] == "delimited":
        columns, counts, where = read_delimited(files, format, strict)
        frame = pandas.DataFrame({name: _series(*column, where, strict_dates) for name, column in columns.items()})
    else:
        parts = [_read_typed(path, origin, format) for path, origin in files]
        frame, counts = pandas.concat(parts, ignore_index=True, sort=False), [len(part) for part in parts]
        for name, wanted in _set_types(format, list(frame)).items():
            texts = ["" if absent else str(value) for value, absent in zip(frame[name], frame[name].isnull())]
            values = convert(name, texts, wanted, ".", _row_number, strict)
            frame[name] = _series(wanted.kind, values, _row_number, strict_dates)
    facts = [_path_columns(origin, format) for _, origin in files]
    for name in facts[0]:
        frame[name] = [fact[name] for fact, count in zip(facts, counts) for _ in range(count)]
    return frame


def read_delimited(
    files: Files, format: Format, strict: bool = False, limit: Optional[int] = None
) -> Tuple[Dict[str, Tuple[str, List[Any]]], List[int], Where]:
    """Each column's type and values, each file's number of rows, and what names a row's file and line."""
    sheets: List[Sheet] = []
    for path, origin in files:
        headless = sheets and format["header"] in ("first", "none")
        sheets.append(read_sheet(path, origin, format, sheets[0].names if headless else None, limit))
        if format["header"] == "same" and set(sheets[-1].names) != set(sheets[0].names):
            cause = f"the columns are {sheets[-1].names}, and those of {files[0][1]} are {sheets[0].names}."
            raise refusal(origin, 1, cause, "Narrow the dataset's path, or pass header='combine'.")
    counts = [len(sheet.rows) for sheet in sheets]
    starts = [0, *accumulate(counts)]

    def where(row: int) -> str:
        file = bisect_right(starts, row) - 1
        return f"{files[file][1]}, line {sheets[file].lines[row - starts[file]]}"

    names = list({name: None for sheet in sheets for name in sheet.names})
    set_types, columns = _set_types(format, names), {}
    for name in names:
        texts = [text for sheet in sheets for text in _column(sheet, name)]
        wanted = set_types.get(name) or (None if format["infer"] else DataType.to_string())
        if wanted:
            kind, values = wanted.kind, convert(name, texts, wanted, format["decimal"], where, strict)
        else:
            kind, values = infer(name, texts, format["decimal"], where)
        if kind == "string" and not format["empty_as_string"]:
            values = [text or None for text in values]
        columns[name] = kind, values
    return columns, counts, where


def needed(library: str) -> Any:
    try:
        return import_module(library)
    except ImportError:
        hint = f"Install it: pip install {library}. For a job, add it to pip_packages or pass the dataset in `inputs`."
        raise ConfigurationError(f"Reading this table needs {library}.", hint) from None


def _column(sheet: Sheet, name: str) -> List[str]:
    if name not in sheet.names:
        return [""] * len(sheet.rows)
    position = sheet.names.index(name)
    return [row[position] for row in sheet.rows]


def _row_number(row: int) -> str:
    return f"Row {row + 1}"


def _set_types(format: Format, names: Sequence[str]) -> Dict[str, DataType]:
    for name in format["types"]:
        if name not in names:
            raise ConfigurationError(f"set_column_types: there is no column {name!r}.", nearest_hint(name, names))
    return {name: DataType(*wanted) for name, wanted in format["types"].items()}


def _series(kind: str, values: List[Any], where: Where, strict_dates: bool) -> Any:
    pandas = needed("pandas")
    if kind == "datetime":
        first = True
        for row, moment in enumerate(values):
            if moment and not EARLIEST <= moment <= LATEST:
                if strict_dates:
                    hint = "Pass out_of_range_datetime='null'."
                    raise ConfigurationError(f"{where(row)}: pandas cannot hold the time {moment}.", hint)
                if first:
                    caution(f"{where(row)}: pandas cannot hold the time {moment}, so such times are read as missing.")
                values[row], first = None, False
        return pandas.Series(values, dtype="datetime64[ns]")
    whole = None not in values
    if kind == "long" and not whole and _too_long_for_floats(values):
        return pandas.Series(values, dtype="object")
    dtypes = {"long": "int64" if whole else "float64", "float": "float64", "bool": "bool" if whole else "object"}
    return pandas.Series(values, dtype=dtypes.get(kind, None if values else "object"))


def _too_long_for_floats(values: Sequence[Any]) -> bool:
    """With a gap among them, pandas would round such whole numbers."""
    return any(type(value) is int and abs(value) > 2**53 for value in values)


def _read_typed(path: str, origin: str, format: Format) -> Any:
    """Parquet and JSON lines carry their own types."""
    pandas = needed("pandas")
    if format["type"] == "parquet":
        needed("pyarrow")
        try:
            with open(path, "rb") as file:
                return pandas.read_parquet(file)
        except (OSError, ValueError) as error:
            raise ConfigurationError(f"Cannot read {origin}: {error}", "Check that it is a Parquet file.") from None
    rows = []
    for line, text in enumerate(read_lines(path, origin, format["encoding"]), start=1):
        try:
            rows += [dict(json.loads(text).items())] if text.strip() else []
        except (ValueError, AttributeError):
            fault = refusal(origin, line, "this is not a JSON object.", "Mend it, or pass invalid_lines='drop'.")
            if format["invalid_lines"] == "error":
                raise fault from None
            caution(f"{fault.message} It is dropped.")
    frame = pandas.DataFrame(rows, columns=list({name: None for row in rows for name in row}))
    for name in frame.columns:
        if frame[name].dtype.kind == "f" and _too_long_for_floats([row.get(name) for row in rows]):
            frame[name] = pandas.Series([row.get(name) for row in rows], dtype="object")
    return frame


def _path_columns(origin: str, format: Format) -> Dict[str, Any]:
    """The columns that come from a file's path: those of `partition_format`, and Path."""
    columns: Dict[str, Any] = {"Path": origin} if format["include_path"] else {}
    template = format["partition_format"]
    if not template:
        return columns
    pieces = PARTITION.split(template)
    literals = [re.escape(text).replace(r"\*", "[^/]*") for text in pieces[::3]]
    groups = [re.sub(r"[A-Za-z]", r"\\d", re.escape(date)) if date else "[^/]+" for date in pieces[2::3]]
    pattern = "".join(f"{text}({group})" for text, group in zip(literals, groups)) + literals[-1]
    match = re.search(pattern + "$", origin) or re.search(pattern + "/[^/]*$", origin)
    if match is None:
        raise ConfigurationError(f"{origin} does not fit partition_format {template!r}.", "Describe the path's end.")
    for name, date, text in zip(pieces[1::3], pieces[2::3], match.groups()):
        layout = re.sub("|".join(DATE_PARTS), lambda part: DATE_PARTS[part.group()], date or "")
        columns[name] = datetime.strptime(text, layout) if date else text
    return columns
