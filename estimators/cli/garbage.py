"""`estimators gc`."""

from __future__ import annotations

import sys
from typing import Annotated

import typer

from estimators.cli.output import AsJson, print_json, print_table
from estimators.store.settings import load_settings


def gc(
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Free it without asking.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show it.")] = False,
    downloads: Annotated[bool, typer.Option("--downloads", help="Downloaded packages and data too.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show the environments, images and snapshots that no run needs, and then free them."""
    from estimators.runs.garbage import Collector

    collector = Collector(load_settings())
    found = collector.find(downloads)
    if not as_json:
        print_table([(item.kind, f"{item.size / 1e6:,.1f} MB", item.name) for item in found])
        print(f"{sum(item.size for item in found) / 1e6:,.1f} MB can be freed." if found else "Nothing to free.")
    may_ask = bool(found) and not as_json and sys.stdin.isatty()
    agreed = not dry_run and (yes or (may_ask and typer.confirm("Free it?")))
    freed = collector.free(found) if agreed else []
    if as_json:
        print_json([item._asdict() | {"freed": item in freed} for item in found])
    elif found and agreed:
        rest = "" if freed == found else " The rest came into use meanwhile."
        print(f"Freed {len(freed)} of {len(found)}.{rest}")
    elif found and not may_ask:
        print("Nothing was freed. `estimators gc --yes` does it.")
