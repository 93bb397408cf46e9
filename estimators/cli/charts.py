"""Metric curves in the terminal, drawn in Braille dots."""

from __future__ import annotations

import math
import shutil
import sys
from collections.abc import Iterator, Mapping
from itertools import zip_longest

from plotille import Canvas

from estimators.cli.output import printable
from estimators.runs.curves import Curve, thinned

HEIGHT, LEAST_WIDTH, LABEL_WIDTH = 7, 50, 10
MOST_CHARTS = 12


def print_charts(curves: Mapping[str, Curve], everything: bool) -> None:
    drawable = {name: curve for name, curve in curves.items() if sum(map(math.isfinite, curve.values)) > 1}
    columns = shutil.get_terminal_size().columns
    across = max(1, min(3, columns // LEAST_WIDTH))
    width = max(30, min(80, columns // across)) - 2
    charts = [
        list(_chart(name, curve, width))
        for name, curve in list(drawable.items())[: None if everything else MOST_CHARTS]
    ]
    for start in range(0, len(charts), across):
        print()
        for pieces in zip_longest(*charts[start : start + across], fillvalue=""):
            print(_encodable("".join(f"  {piece:{width}}" for piece in pieces).rstrip()))
    if left := len(drawable) - len(charts):
        print(f"\n  {left} more can be drawn with --metric NAME.")
    if charts:
        print()


def _chart(name: str, curve: Curve, width: int) -> Iterator[str]:
    inner = width - LABEL_WIDTH - 2
    steps, values = thinned(curve.steps, curve.values, inner * 2)
    finite = list(filter(math.isfinite, values))
    low, high = min(finite), max(finite)
    dots_across, dots_up = inner * 2, HEIGHT * 4
    canvas, previous = Canvas(inner, HEIGHT, 0, 0, dots_across, dots_up), None
    for step, value in zip(steps, values, strict=True):
        if not math.isfinite(value):
            previous = None
            continue
        dot = _share(step, steps[0], steps[-1]) * (dots_across - 1), _share(value, low, high) * (dots_up - 1)
        canvas.line(*(previous or dot), *dot)
        previous = dot
    gaps = len(curve.values) - sum(map(math.isfinite, curve.values))
    title = f"{printable(name)} ({gaps} not finite)" if gaps else printable(name)
    yield " " * (LABEL_WIDTH + 2) + title[-inner:]
    labels = {HEIGHT // 2: low} if low == high else {0: high, HEIGHT // 2: low / 2 + high / 2, HEIGHT - 1: low}
    for row, dots in enumerate(canvas.plot(linesep="\n").split("\n")):
        label = f"{labels[row]:.4g} ┤" if row in labels else "│"
        yield label.rjust(LABEL_WIDTH + 2) + dots.replace("\u2800", " ")
    yield " " * (LABEL_WIDTH + 1) + "└" + "─" * inner
    first, last = f"{steps[0]:,.0f}", f"step {steps[-1]:,.0f}"
    yield " " * (LABEL_WIDTH + 2) + first + last.rjust(inner - len(first))


def _share(value: float, low: float, high: float) -> float:
    """Halved first, so that the widest range does not overflow."""
    span = high / 2 - low / 2
    return (value / 2 - low / 2) / span if span else 0.5


def _encodable(line: str) -> str:
    try:
        line.encode(sys.stdout.encoding or "utf-8")
    except UnicodeEncodeError:
        return line.translate(dict.fromkeys(range(0x2800, 0x2900), "*") | str.maketrans("┤│└─", "+|+-"))
    return line
