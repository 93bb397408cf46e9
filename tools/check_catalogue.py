"""Build each CPU entry, train a small model in it in Docker with every launch, and write the docs' table.

An entry that has passed here with the same file, lock and probe is skipped, so a stopped check resumes.
"""

from __future__ import annotations

import argparse
import os
import shutil
import sys
from pathlib import Path

from estimators.build.lock import Lock
from estimators.build.locking import shipped_lock
from estimators.build.prefix import prefix_path
from estimators.config.catalogue import Entry
from estimators.errors import BuildError, EstimatorError
from estimators.store.records import digest, file_digest, sole_builder
from estimators.store.settings import load_settings
from estimators.store.system import host_platform
from tools import catalogue_table, probing
from tools.selection import add_patterns, selected_entries

STATE = Path(__file__).resolve().parent.parent / ".cache/catalogue"


def check_entry(entry: Entry, again: bool) -> bool:
    lock = shipped_lock(entry, host_platform(), gpu=False)
    if lock is None:
        raise BuildError(f"{entry.name} has no current lock for {host_platform()}.", "Run `make locks`.")
    inputs = digest(
        [lock.key, *map(file_digest, (entry.path, probing.probe_path(entry), probing.PROBES / "harness.py"))]
    )
    passed = STATE / f"{entry.name}.{inputs}.passed"
    if passed.exists() and not again:
        print(f"{entry.name}: passed before", flush=True)
        catalogue_table.write_row(entry.name, passed.read_text(encoding="utf-8"))
        return True
    passed.unlink(missing_ok=True)
    faults, size = _train_then_free(entry, lock)
    row = catalogue_table.format_row(entry, lock, faults, size)
    catalogue_table.write_row(entry.name, row)
    if not any(faults.values()):
        passed.write_text(row, encoding="utf-8")
    return passed.exists()


def _train_then_free(entry: Entry, lock: Lock) -> tuple[dict[str, str | None], int]:
    """Each launch's fault, and the prefix's size. A prefix that was there before is someone's, and stays."""
    prefix = prefix_path(lock, load_settings())
    # A file, so that the prefix of a check that was killed is still freed by the next.
    ours = STATE / f"{prefix.name}.built"
    if not prefix.exists():
        ours.touch()
    faults = {launch: _train(entry, launch) for launch in probing.cpu_launches(entry)}
    size = sum(os.lstat(os.path.join(parent, name)).st_size for parent, _, names in os.walk(prefix) for name in names)
    if ours.exists():
        with sole_builder(prefix, "the same environment"):
            if prefix.exists():
                # Moved first, so that a half-removed prefix is never taken for a complete one.
                shutil.rmtree(prefix.rename(prefix.with_name(f".{prefix.name}.{os.getpid()}")))
        ours.unlink()
    return faults, size


def _train(entry: Entry, launch: str) -> str | None:
    run = probing.submit_probe(entry, launch)
    try:
        fault = probing.fault_of(run)
    except KeyboardInterrupt:
        run.cancel()
        raise
    print(f"{entry.name}, {launch}: " + (f"FAILED in {run.path}\n{fault}" if fault else "passed"), flush=True)
    return fault


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add_patterns(parser)
    parser.add_argument("--again", action="store_true", help="check the entries that have passed too")
    options = parser.parse_args()
    entries = selected_entries(parser, options.patterns)
    STATE.mkdir(parents=True, exist_ok=True)
    os.environ.update(ESTIMATORS_HOME=str(STATE / "workspace"), ESTIMATORS_REQUIRE_DOCKER="1")
    try:
        failed = [entry.name for entry in entries if not check_entry(entry, options.again)]
    except EstimatorError as error:
        print(error, file=sys.stderr)
        return 2
    print(f"Failed: {', '.join(failed)}." if failed else f"Entries that pass: {len(entries)} of {len(entries)}.")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
