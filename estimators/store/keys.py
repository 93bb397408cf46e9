"""Match a document's keys and place its errors, whether it came from a file or from code."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from estimators.errors import ConfigurationError, nearest_hint

if TYPE_CHECKING:
    from estimators.store.kinds import Kind


def fold(key: object) -> str:
    """Keys match whatever their case and separators: shmSize, shm_size and SHM-SIZE are one."""
    return re.sub(r"[-_\s]", "", str(key)).lower()


def match_keys(document: Mapping[Any, Any], known: Iterable[str], where: str) -> dict[str, Any]:
    """Map each known key that the document has to its spelling there. Refuse any other key."""
    by_fold = {fold(key): key for key in known}
    found: dict[str, Any] = {}
    for spelling in document:
        with located(document, spelling, where):
            key = by_fold.get(fold(spelling))
            if key is None:
                raise ConfigurationError(f"unknown key {spelling!r}.", nearest_hint(str(spelling), by_fold.values()))
            if key in found:
                raise ConfigurationError(f"{spelling!r} repeats {found[key]!r}.", "Keep one of them.")
            found[key] = spelling
    return found


def checked_values(document: Mapping[Any, Any], kinds: Mapping[str, Kind[Any]], where: str) -> dict[str, Any]:
    """Each key's clean value, under its known spelling. A key with no value is as if it were left out."""
    values = {}
    for key, spelling in match_keys(document, kinds, where).items():
        if document[spelling] is not None:
            with located(document, spelling, where):
                values[key] = kinds[key].check(document[spelling], key)
    return values


@contextmanager
def located(document: Any, key: object, where: str) -> Iterator[None]:
    """Put the file, and the line of this key or list index, in front of an error raised inside."""
    try:
        yield
    except ConfigurationError as error:
        if error.message.startswith(where):
            raise
        position = (getattr(getattr(document, "lc", None), "data", None) or {}).get(key)
        line = f", line {position[0] + 1}" if position else ""
        raise type(error)(f"{where}{line}: {error.message}", error.hint) from None
