"""What every benchmark shares: alternating rounds, and the row that reports them."""

from __future__ import annotations

import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

TMPFS = Path("/dev/shm")


class Row(NamedTuple):
    work: str
    ours: str
    against: str
    result: str
    target: str
    met: bool


def timed(action: Callable[[], object]) -> float:
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def python(code: str, *arguments: object) -> str:
    return subprocess.check_output([sys.executable, "-c", code, *map(str, arguments)], text=True)


@contextmanager
def quick_folder(scratch: Path, size: int) -> Iterator[tuple[Path, str]]:
    """For files that a disk takes minutes to make and delete. Yield the folder, and what a row must say of it."""
    fits = TMPFS.is_dir() and shutil.disk_usage(TMPFS).free > 2 * size
    with tempfile.TemporaryDirectory(dir=TMPFS if fits else scratch) as folder:
        yield Path(folder), ", on tmpfs" if fits else ""


def in_turn(sides: Sequence[Callable[[], float]], rounds: int, warm_up: bool = True) -> list[list[float]]:
    """Each side returns its own seconds, so that it can leave out its set-up. A first round warms them all."""
    if warm_up:
        for side in sides:
            side()
    results = [[side() for side in sides] for _ in range(rounds)]
    return [list(seconds) for seconds in zip(*results, strict=True)]


def alternate(ours: Callable[[], float], theirs: Callable[[], float], rounds: int) -> tuple[list[float], list[float]]:
    our_seconds, their_seconds = in_turn([ours, theirs], rounds)
    return our_seconds, their_seconds


def spread(seconds: Sequence[float]) -> str:
    median = statistics.median(seconds)
    scale, unit = (1, "s") if median >= 1 else (1e3, "ms") if median >= 1e-3 else (1e6, "µs")
    middle, low, high = (f"{float(f'{each * scale:.3g}'):,g}" for each in (median, min(seconds), max(seconds)))
    return f"{middle} {unit} ({low} to {high})" if seconds[1:] else f"{middle} {unit} (once)"


def ratio_row(work: str, peer: str, times: tuple[list[float], list[float]], at_most: float) -> Row:
    ratio = statistics.median(times[0]) / statistics.median(times[1])
    result = f"{ratio:.2f}x" if ratio >= 0.1 else f"{ratio:.2g}x"
    return Row(work, spread(times[0]), f"{peer}: {spread(times[1])}", result, f"{at_most}x", ratio <= at_most)


def memory_row(work: str, size: float, at_most_mb: int) -> Row:
    return Row(work, f"{size / 1e6:.0f} MB", "", f"{size / 1e6:.0f} MB", f"{at_most_mb} MB", size < at_most_mb * 1e6)
