"""Fit a line with nothing but the standard library, and report its loss and weights."""

import pickle
from array import array
from pathlib import Path

from harness import probe

STEPS, RATE = 40, 0.1
POINTS = [(x / 10, 3 * x / 10) for x in range(10)]


def single():
    slope, losses = 0.0, []
    for _ in range(STEPS):
        losses.append(sum((slope * x - y) ** 2 for x, y in POINTS))
        slope -= RATE * sum((slope * x - y) * x for x, y in POINTS)
    return [array("d", [slope])], losses


def save_and_reload(weights, folder):
    path = Path(folder, "model.pickle")
    path.write_bytes(pickle.dumps(weights))
    return pickle.loads(path.read_bytes())


probe([single], save_and_reload)
