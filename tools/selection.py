"""The entries that a command line names."""

from __future__ import annotations

import argparse
from collections.abc import Sequence
from fnmatch import fnmatch

from estimators.config.catalogue import Entry, list_entries, load_entry
from estimators.errors import nearest_hint


def add_patterns(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("patterns", nargs="*", metavar="ENTRY", help="a name, a family such as pytorch, or a glob")


def selected_entries(parser: argparse.ArgumentParser, patterns: Sequence[str]) -> list[Entry]:
    """In the order given; with no pattern, all of them."""
    names = []
    for pattern in patterns or ["*"]:
        matches = [name for name in list_entries() if fnmatch(name, pattern) or name.startswith(f"{pattern}-")]
        if not matches:
            parser.error(f"no entry matches {pattern!r}. {nearest_hint(pattern, list_entries())}")
        names += matches
    return [load_entry(name) for name in dict.fromkeys(names)]
