"""YAML documents that keep their comments, line numbers and the spelling of their scalars."""

from __future__ import annotations

import io
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, events
from ruamel.yaml.comments import CommentedMap
from ruamel.yaml.constructor import RoundTripConstructor
from ruamel.yaml.error import YAMLError
from ruamel.yaml.representer import RoundTripRepresenter

from estimators.errors import ConfigurationError
from estimators.store.text_files import read_text

MAX_DEPTH = 32
MAX_VALUES = 50_000
TAG = "tag:yaml.org,2002:"


class Verbatim(str):
    """An unquoted scalar that Python would spell differently: `1.10`, `1e-3`, `007`, `true`."""

    tag: str


class _Constructor(RoundTripConstructor):
    def construct_scalar(self, node: Any) -> Any:
        if isinstance(node.value, str):
            # JSON writes a character outside the basic plane as two escapes.
            node.value = node.value.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
        return super().construct_scalar(node)

    def construct_typed(self, node: Any) -> object:
        for convert in (int, float):
            try:
                if str(convert(node.value)) == node.value:
                    return convert(node.value)
            except ValueError:
                continue
        text = Verbatim(node.value)
        text.tag = node.tag
        return text


class _Representer(RoundTripRepresenter):
    def represent_verbatim(self, text: Verbatim) -> Any:
        return self.represent_scalar(text.tag, str(text))


for _name in ("int", "float", "bool", "timestamp", "value"):
    _Constructor.add_constructor(TAG + _name, _Constructor.construct_typed)
_Representer.add_representer(Verbatim, _Representer.represent_verbatim)


def _yaml() -> YAML:
    yaml = YAML()
    yaml.Constructor, yaml.Representer = _Constructor, _Representer
    yaml.preserve_quotes = True
    yaml.width = 4096
    yaml.indent(mapping=2, sequence=4, offset=2)
    return yaml


def _check_size(text: str, where: str) -> None:
    """Count the values with aliases expanded, before any code walks the document."""
    sizes: dict[str, int] = {}
    open_collections: list[tuple[str, int]] = []
    total = 0
    for event in _yaml().parse(text):
        if isinstance(event, events.CollectionStartEvent):
            open_collections.append((event.anchor, total))
            sizes[event.anchor] = MAX_VALUES  # Until it closes, an alias to it is a cycle.
        elif isinstance(event, events.CollectionEndEvent):
            anchor, start = open_collections.pop()
            sizes[anchor] = total - start
        total += sizes.get(event.anchor, 1) if isinstance(event, events.AliasEvent) else 1
        if total > MAX_VALUES or len(open_collections) > MAX_DEPTH:
            raise ConfigurationError(
                f"{where}, line {event.start_mark.line + 1}: the document is too large or too deep.",
                f"Keep it under {MAX_VALUES:,} values, aliases expanded, and {MAX_DEPTH} levels.",
            )


def read_mapping(path: Path, role: str) -> CommentedMap:
    """Read a YAML or JSON file whose top level is a mapping."""
    text, where = read_text(path, role), f"{role}: {path}"
    try:
        _check_size(text, where)
        document = _yaml().load(text)
    except (YAMLError, AssertionError, TypeError, ValueError) as error:  # ruamel raises all of these.
        mark = getattr(error, "problem_mark", None)
        problem = getattr(error, "problem", None) or str(error).partition("\n")[0]
        line = f", line {mark.line + 1}" if mark else ""
        if mark and "\xa0" in text:
            problem += " (the file has non-breaking spaces)"
        raise ConfigurationError(
            f"{where}{line} is not valid YAML: {problem}.",
            "Indent with spaces, close each bracket and quote, and give each key once.",
        ) from None
    if document is None:
        return CommentedMap()
    if not isinstance(document, CommentedMap):
        raise ConfigurationError(f"{where} does not hold a mapping.", "Write it as `key: value` lines.")
    return document


def to_text(document: object) -> str:
    stream = io.StringIO()
    _yaml().dump(document, stream)
    return stream.getvalue()
