"""Read delimited text as people save it. What could be misread is refused, with its line."""

import codecs
import csv
import gzip
import io
import itertools
import re
from typing import IO, Any, Iterator, List, Mapping, NamedTuple, Optional, Tuple

from .errors import ConfigurationError

MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8-sig"),
)
OTHER_SEPARATORS = ("\t", ";", "|")
# What str.strip() takes, and the invisible marks that editors and joined files leave.
PADDING = " \t\n\r\x0b\x0c\x1a\xa0\u2009\u202f\u3000\u200b\ufeff"
Row = Tuple[int, List[str]]


class Sheet(NamedTuple):
    """`lines` has each row's line in the file."""

    names: List[str]
    rows: List[List[str]]
    lines: List[int]


def refusal(origin: str, line: int, cause: str, hint: str) -> ConfigurationError:
    return ConfigurationError(f"{origin}, line {line}: {cause}", hint)


def read_lines(path: str, origin: str, encoding: str) -> Iterator[str]:
    """A byte-order mark overrules `encoding`. Every line ends in a plain line feed, but perhaps the last."""
    try:
        with _open(path) as file:
            start = file.read(4)
            file.seek(0)
            if start == b"PK\x03\x04":
                raise refusal(origin, 1, "this is a workbook or an archive, not text.", "Save it as CSV.")
            if b"\0" in start[:2] and not encoding.startswith("utf-32"):
                encoding = "utf-16-be" if start[0] == 0 else "utf-16-le"
            encoding = next((name for mark, name in MARKS if start.startswith(mark)), encoding)
            with io.TextIOWrapper(file, encoding) as text:
                yield from text
    except UnicodeError as error:
        with _open(path) as file:
            line = file.read().decode(encoding, "replace").partition("\ufffd")[0].count("\n") + 1
        hint = "Save the file as UTF-8, or name its encoding, such as encoding='windows1252'."
        raise refusal(origin, line, f"the text is not {encoding}.", hint) from error
    except (OSError, EOFError) as error:
        raise ConfigurationError(f"Cannot read {origin}: {error}", "Check the file and its permissions.") from None


def read_sheet(
    path: str, origin: str, format: Mapping[str, Any], names: Optional[List[str]] = None, limit: Optional[int] = None
) -> Sheet:
    """With `names`, or where the format has no header, the first row is data."""
    rows: Iterator[Row] = itertools.islice(_rows(read_lines(path, origin, format["encoding"]), origin, format), limit)
    first = next(rows, None)
    if first is None:
        raise refusal(origin, 1, "the file is empty.", "Remove it, or narrow the dataset's path.")
    has_header = names is None and format["header"] != "none"
    if has_header:
        names = _header(first, origin)
    else:
        names, rows = names or [f"Column{n + 1}" for n in range(len(first[1]))], itertools.chain([first], rows)
    sheet, width = Sheet(names, [], []), len(names)
    for line, cells in rows:
        if width > 1 and not any(cells) and not format.get("exact"):
            continue
        if len(cells) != width:
            if len(cells) < width or any(cells[width:]):
                raise _wrong_width(origin, line, len(cells), first[0], width, bool(sheet.rows))
            del cells[width:]
        if has_header and width > 1 and cells == names:
            raise refusal(origin, line, "the header is repeated.", "Remove the line, or keep the files apart.")
        sheet.rows.append(cells)
        sheet.lines.append(line)
    return sheet


def _open(path: str) -> IO[bytes]:
    return gzip.open(path) if path.lower().endswith(".gz") else open(path, "rb")  # type: ignore[return-value]


def _rows(lines: Iterator[str], origin: str, format: Mapping[str, Any]) -> Iterator[Row]:
    """Blank lines are left out. An `exact` file is one that we wrote, whose spaces are data."""
    before, separator, exact = format["skip_rows"], format["separator"], format.get("exact")
    lines = itertools.islice(lines, before, None)
    for first in lines:
        declared = re.fullmatch(r'"?sep=(.)"?\n', first, re.I)  # Excel's own way to name the separator.
        separator = declared.group(1) if declared else separator
        if not declared and first.strip(PADDING + separator + ';"'):
            break
        before += 1
    else:
        return
    if separator == "," and format["header"] != "none" and not exact:
        bare = re.sub(r'"[^"]*"', "", first)
        separator = next((each for each in (",", *OTHER_SEPARATORS) if each in bare), separator)
    csv.field_size_limit(2**31 - 1)
    texts: Iterator[str] = itertools.chain([first], lines)
    if not format["multi_line"]:
        texts = (_without_padding(text, separator) if '"' in text or text.isspace() else text for text in texts)
    reader = csv.reader(texts, delimiter=separator, strict=True, skipinitialspace=not exact)
    line = before + 1
    try:
        for cells in reader:
            if reader.line_num + before > line and not format["multi_line"]:
                hint = "Close the quote, or pass support_multi_line=True."
                raise refusal(origin, line, "a quoted value runs on to the next line.", hint)
            clean = cells if exact else [cell.strip(PADDING) for cell in cells]
            if len(clean) > 1 or any(clean) or cells == [""]:
                yield line, clean
            line = reader.line_num + before + 1
    except csv.Error as error:
        hint = 'Close each quote, and write a quote inside a value as "".'
        raise refusal(origin, line, f"the row cannot be read: {error}.", hint) from None


def _without_padding(text: str, separator: str) -> str:
    """Drop the spaces around quoted values, which the csv module would refuse or keep the quotes for."""
    gap, mark = ("[ \xa0]*" if separator == "\t" else "[ \t\xa0]*"), re.escape(separator)
    if separator == " " or text.isspace():
        return text.strip(" \n") + "\n"
    return re.sub(f'(^|{mark}){gap}("(?:[^"]|"")*"){gap}(?={mark}|$)', r"\1\2", text)


def _header(row: Row, origin: str) -> List[str]:
    line, names = row[0], list(row[1])
    while len(names) > 1 and not names[-1]:
        names.pop()
    names[0] = names[0] or "Column1"  # The index that pandas and R write.
    for position, name in enumerate(names):
        if not name or name in names[:position]:
            cause = f"two columns are named {name!r}." if name else f"column {position + 1} has no name."
            raise refusal(origin, line, cause, "Name each column once. Or pass header=False, or skip_rows for a title.")
    return names


def _wrong_width(origin: str, line: int, found: int, first: int, width: int, others_fit: bool) -> ConfigurationError:
    hint = "Give each row every column, and quote values that hold the separator."
    if not others_fit or width == 1:
        hint += f" If line {first} is a title, pass skip_rows. If the separator is another, pass separator."
    return refusal(origin, line, f"the row has {found} values, and line {first} has {width}.", hint)
