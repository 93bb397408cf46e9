"""Fit a line with nothing but the standard library, and report its loss and weights."""

import argparse

from estimators import Run

STEPS, RATE = 40, 0.1
POINTS = [(x / 10, 3 * x / 10) for x in range(10)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--launch", choices=["single"], default="single")
    parser.parse_args()

    slope, losses = 0.0, []
    for _ in range(STEPS):
        losses.append(sum((slope * x - y) ** 2 for x, y in POINTS))
        slope -= RATE * sum((slope * x - y) * x for x, y in POINTS)

    run = Run.get_context()
    run.log("first_loss", losses[0])
    run.log("last_loss", losses[-1])
    run.log("weights", slope.hex())


if __name__ == "__main__":
    main()
