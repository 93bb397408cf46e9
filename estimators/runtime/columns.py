"""Give a column of text its type. Nothing is guessed: 1,234 and 01/02/2024 each have two readings."""

import re
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any, Callable, List, NamedTuple, Optional, Sequence, Tuple

from .errors import ConfigurationError
from .values import caution, names_of

MISSING = {"", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NAN", "null", "NULL", "None"}
TRUTHS = {"true": True, "false": False, "yes": True, "no": False, "1": True, "0": False}
# A leading zero makes a code, such as a postcode, and no number.
LONG = re.compile(r"[-+]?(?:0|[1-9][0-9]*)")
FLOAT = re.compile(r"[-+]?(?:(?:(?:0|[1-9][0-9]*)(?:\.[0-9]*)?|\.[0-9]+)(?:e[-+]?[0-9]+)?|inf|infinity)", re.I)
BOOL = re.compile("true|false", re.I)
ISO_DATE = re.compile(r"(\d{4})[-/](\d\d?)[-/](\d\d?)(?:[T ](\d\d?):(\d\d)(?::(\d\d)(\.\d+)?)? ?(Z|[-+]\d\d:?\d\d)?)?")
OTHER_DATE = re.compile(r"(?:\d\d?[-/. ](?:\d\d?|[A-Za-z]{3,9})[-/. ]|[A-Za-z]{3,9} \d\d?, )(?:\d\d|\d{4})(?: .*)?")
MARKED_NUMBER = re.compile(r"[-+]?(?:\d{1,3}(?:[,.' \xa0\u202f\u2019]\d{3})+|\d+)(?:[,.]\d+)?(?:[eE][-+]?\d+)?")
ORNAMENT = re.compile(r"[$€£¥%()\s]|^'|-$")
Where = Callable[[int], str]


class DataType(NamedTuple):
    """A column's type, for `set_column_types`."""

    kind: str
    formats: Sequence[str] = ()

    @staticmethod
    def to_string() -> "DataType":
        return DataType("string")

    @staticmethod
    def to_long() -> "DataType":
        return DataType("long")

    @staticmethod
    def to_float() -> "DataType":
        return DataType("float")

    @staticmethod
    def to_bool() -> "DataType":
        return DataType("bool")

    @staticmethod
    def to_datetime(formats: Any = None) -> "DataType":
        """`formats` are those of `strptime`. By default, ISO 8601."""
        return DataType("datetime", names_of(formats))


def infer(name: str, texts: Sequence[str], decimal: str, where: Where) -> Tuple[str, List[Any]]:
    """The type that every value has, and the values."""
    present = set(texts) - MISSING
    if not present:
        return "float", [None] * len(texts)
    numerals = list(texts)
    if decimal != "." or any("\u2212" in text for text in present):
        numerals = [text if text in MISSING else _numeral(text, decimal) for text in texts]
    distinct = set(numerals) - MISSING
    if all(map(LONG.fullmatch, distinct)):
        if max(map(len, distinct)) <= 20 and all(-(2**63) <= int(text) < 2**63 for text in distinct if len(text) > 18):
            return "long", [None if text in MISSING else int(text) for text in numerals]
        return "string", list(texts)  # Longer ones are codes, which a float would round.
    if all(map(FLOAT.fullmatch, distinct)):
        return "float", [None if text in MISSING else float(text) for text in numerals]
    for kind, pattern in (("bool", BOOL), ("datetime", ISO_DATE)):
        if all(map(pattern.fullmatch, present)):
            parse = _parser(DataType(kind), decimal)
            with suppress(ValueError, OverflowError):
                return kind, list(map({text: parse(text) for text in present}.get, texts))
    _explain_text(name, texts, {text for text in present if not FLOAT.fullmatch(_numeral(text, decimal))}, where)
    return "string", list(texts)


def convert(name: str, texts: Sequence[str], wanted: DataType, decimal: str, where: Where, strict: bool) -> List[Any]:
    if wanted.kind == "string":
        return list(texts)
    parse, values, wrong = _parser(wanted, decimal), {}, set()
    for text in set(texts) - MISSING:
        try:
            values[text] = parse(text)
        except (ValueError, KeyError, OverflowError):
            wrong.add(text)
    if wrong:
        rows = [row for row, text in enumerate(texts) if text in wrong]
        message = f"{where(rows[0])}: {texts[rows[0]]!r} in the column {name!r} is not a {wanted.kind}."
        if strict:
            raise ConfigurationError(message, "Mend the value, or pass on_error='null'.")
        caution(f"{message} Such values, {len(rows)} in all, are read as missing.")
    return list(map(values.get, texts))


def _numeral(text: str, decimal: str) -> str:
    """With a decimal comma, a point can only group digits, so it is made to spoil the number."""
    text = text.replace("\u2212", "-")
    return text if decimal == "." else text.replace(".", "#").replace(",", ".")


def _parser(wanted: DataType, decimal: str) -> Callable[[str], Any]:
    def long(text: str) -> int:
        value = int(re.sub(r"\.0*$", "", _numeral(text, decimal)) if "." in text or not text.isdigit() else text)
        value.to_bytes(8, "big", signed=True)  # Raises if it does not fit.
        return value

    parsers = {
        "long": long,
        "float": lambda text: float(_numeral(text, decimal)),
        "bool": lambda text: TRUTHS[text.lower()],
        "datetime": lambda text: _datetime(text, wanted.formats),
    }
    return parsers[wanted.kind]


def _datetime(text: str, formats: Sequence[str]) -> datetime:
    """A time with a zone becomes UTC."""
    for format in formats:
        try:
            moment = datetime.strptime(text, format)
        except ValueError:
            continue
        return moment.replace(tzinfo=None) - (moment.utcoffset() or timedelta())
    match = None if formats else ISO_DATE.fullmatch(text)
    if match is None:
        raise ValueError(text)
    year, month, day, hour, minute, second = (int(part or 0) for part in match.groups()[:6])
    zone = (match.group(8) or "Z").replace("Z", "+0000")
    ahead = timedelta(hours=int(zone[:3]), minutes=int(zone[0] + zone[-2:]))
    return datetime(year, month, day, hour, minute, second) + timedelta(seconds=float(match.group(7) or 0)) - ahead


def _explain_text(name: str, texts: Sequence[str], odd: Any, where: Where) -> None:
    """Speak up about a column that is text although it was hardly meant to be."""
    row: Optional[int] = next((row for row, text in enumerate(texts) if text in odd), None)
    if row is None or all(re.fullmatch(r"\d+", text) for text in odd):
        return
    found = f"{where(row)}: {texts[row]!r} in the column {name!r}"
    as_text = f"set_column_types={{{name!r}: DataType.to_string()}}"
    filled = [text for text in texts if text not in MISSING]
    if all(OTHER_DATE.fullmatch(text) or ISO_DATE.fullmatch(text) for text in odd):
        fix = f"set_column_types={{{name!r}: DataType.to_datetime('%d/%m/%Y')}}"
        caution(f"{found} is not read as a date, so the column is text. Give its format, as in {fix}.")
    elif all(MARKED_NUMBER.fullmatch(ORNAMENT.sub("", text)) for text in odd):
        hint = f"Write plain numbers such as 1234.5. For a decimal comma pass decimal=','. For text pass {as_text}."
        raise ConfigurationError(f"{found} is a number with marks that can be read in more than one way.", hint)
    elif 4 * sum(text in odd for text in filled) <= len(filled):
        caution(f"{found} is no number, so the whole column is text. Mend it, or pass {as_text}.")
