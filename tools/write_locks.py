"""Solve the catalogue's locks that are missing or stale, and remove those that no entry has."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path
from typing import NamedTuple

from estimators.build.compiled import recipes_for
from estimators.build.locking import shipped_lock, solve_entry
from estimators.config.catalogue import Entry, list_entries, load_entry
from estimators.config.python_section import DEFAULT_ENTRY
from estimators.errors import EstimatorError
from estimators.store.settings import load_settings
from estimators.store.shipped import shipped
from tools.selection import add_patterns, selected_entries


class Variant(NamedTuple):
    """One lock of one entry."""

    entry: Entry
    platform: str
    gpu: bool

    @property
    def path(self) -> Path:
        return self.entry.lock_path(self.platform, self.gpu)

    @property
    def is_current(self) -> bool:
        lock = shipped_lock(*self)
        return lock is not None and lock.compiled == recipes_for(lock, self.entry)


def variants(entry: Entry) -> list[Variant]:
    on_cpu = [Variant(entry, platform, False) for platform in dict.fromkeys(["linux-64", *entry.platforms])]
    takes_gpu = entry.gpu.cuda or entry.name == DEFAULT_ENTRY
    return [*on_cpu, Variant(entry, "linux-64", True)] if takes_gpu else on_cpu


def orphans() -> set[Path]:
    expected = {variant.path for name in list_entries() for variant in variants(load_entry(name))}
    return set(shipped("environments").glob("locks/*.json")) - expected


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add_patterns(parser)
    parser.add_argument("--refresh", action="store_true", help="solve the current locks again too")
    options = parser.parse_args()
    wanted = [variant for entry in selected_entries(parser, options.patterns) for variant in variants(entry)]
    settings, failed = load_settings(), []
    for variant in sorted(wanted, key=lambda variant: (variant.gpu, variant.platform != "linux-64")):
        if options.refresh or not variant.is_current:
            print(f"== {variant.path.name}", flush=True)
            try:
                solve_entry(*variant, settings).save(variant.path)
            except EstimatorError as error:
                print(error, file=sys.stderr)
                failed.append(variant.path.name)
    for path in orphans():
        path.unlink()
    print(f"Could not solve {', '.join(failed)}." if failed else f"All {len(wanted)} locks are current.")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
