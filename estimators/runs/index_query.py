"""A search of the runs, and the SQL for it. What the user typed is only ever a bound value."""

from __future__ import annotations

import json
import math
import re
import shlex
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

from estimators.errors import ConfigurationError
from estimators.runs.curves import as_number

COLUMNS = {name: name for name in ("id", "experiment", "status", "driver", "target", "parent", "created", "ended")}
COLUMNS["duration"] = "ended - started"
COMPARISON = re.compile(r"(.+?)(<=|>=|!=|==?|<|>)(.*)", re.S)
EXAMPLE = """Write words to look for, and comparisons such as accuracy>0.9 model=mlp "val loss"<0.3."""
Sql = tuple[str, list[Any]]


class Query(NamedTuple):
    """`text` has words and comparisons, all of which must hold. `sort` is a name, after a minus for largest first."""

    text: str = ""
    sort: str = "-created"
    limit: int | None = None
    offset: int = 0
    experiment: str | None = None
    status: str | None = None
    parent: str | None = None

    def where(self) -> Sql:
        equal = {"experiment": self.experiment, "status": self.status, "parent": self.parent}
        tests = [(f"{column} = ?", [storable(value)]) for column, value in equal.items() if value]
        tests += map(_test, _terms(storable(self.text)))
        return " AND ".join(["created NOT NULL", *(sql for sql, _ in tests)]), [v for _, each in tests for v in each]

    def order(self) -> Sql:
        """Runs that lack the value come last either way."""
        name, direction = self.sort.removeprefix("-"), "DESC" if self.sort.startswith("-") else "ASC"
        if name == "created":
            return f"created {direction}", []
        sql, values = _value_of(name)
        # NULL is the least of values and a blob the greatest. NULLS LAST needs a newer SQLite than RHEL 8's.
        return (f"{sql} DESC" if direction == "DESC" else f"ifnull({sql}, x'')") + ", created DESC", values

    def names(self) -> list[str]:
        """The metrics and tags that it sorts by or compares."""
        compared = [match[1] for term in _terms(self.text) if (match := COMPARISON.fullmatch(term))]
        return [name for name in dict.fromkeys([self.sort.removeprefix("-"), *compared]) if name not in COLUMNS]


def searchable(words: list[str], tags: Mapping[str, str | None], metrics: Mapping[str, Any]) -> tuple[str, str]:
    """A run's words, and as JSON its values. A metric hides a tag of its name, and NaN counts as missing."""
    values = {name: _typed(text or "") for name, text in tags.items()}
    for name, value in metrics.items():
        if (number := as_number(value)) is not None and not math.isnan(number):
            values[name] = max(-1e308, min(1e308, number))
        elif isinstance(value, str):
            values[name] = _typed(value[:200])
    text = "\n".join([*words, *tags, *filter(None, tags.values())])
    return storable(text).casefold(), json.dumps({_key(name): value for name, value in values.items()})


def spread(tags: Mapping[str, str | None], parameters: Mapping[str, str] = {}) -> dict[str, str | None]:
    """Parameters without their dashes, and then tags. A trial's one tag of JSON counts as parameters."""
    others = dict(tags)
    with suppress(KeyError, ValueError, TypeError):
        parameters = {**parameters, **json.loads(tags["hyperparameters"] or "")}
        del others["hyperparameters"]
    return {name.lstrip("-"): str(value) for name, value in parameters.items()} | others


def storable(text: str) -> str:
    """A name made from a file's may hold bytes that are not UTF-8."""
    return text.encode(errors="backslashreplace").decode()


def _terms(text: str) -> list[str]:
    lexer = shlex.shlex(re.sub(r"""("[^"]*"|'[^']*')|\s*([<>!]?=+|[<>])\s*""", r"\1\2", text), posix=True)
    lexer.whitespace_split, lexer.commenters, lexer.escape = True, "", ""
    try:
        terms = list(lexer)
    except ValueError:
        raise ConfigurationError(f"The filter {text!r} has a quote that is not closed.", EXAMPLE) from None
    if len(terms) > 50:
        raise ConfigurationError(f"The filter has {len(terms)} terms.", "Use up to 50.")
    return terms


def _test(term: str) -> Sql:
    match = COMPARISON.fullmatch(term)
    if not match:
        return "instr(words, ?)", [term.casefold()]
    name, operator, wanted = match[1], match[2], _typed(match[3])
    sql, values = _value_of(name)
    if operator[0] in "<>":
        if isinstance(wanted, str):
            raise ConfigurationError(f"The filter {term!r} compares with what is not a number.", EXAMPLE)
        # To SQLite any text is larger than any number.
        return f"{sql} {operator} ? AND {sql} < ''", [*values, wanted, *values]
    case = " COLLATE NOCASE" if name == "status" else ""
    return f"{sql}{case} {'IS NOT' if operator == '!=' else '='} ?", [*values, match[3] if name in COLUMNS else wanted]


def _value_of(name: str) -> Sql:
    return (COLUMNS[name], []) if name in COLUMNS else ("json_extract(facts, ?)", [f"$.{_key(name)}"])


@lru_cache(maxsize=1024)
def _key(name: str) -> str:
    """SQLite's JSON paths cannot spell every name."""
    return re.sub(r"[^A-Za-z0-9]", lambda character: f"_{ord(character[0]):x}_", name) or "_"


def _typed(text: str) -> float | str:
    try:
        return float(text) if math.isfinite(float(text)) else text
    except ValueError:
        return storable(text)
