"""Train a tiny classifier with any scikit-learn from 0.20 on, and report its loss and weights."""

import argparse
import hashlib
import os
import tempfile

import joblib
import numpy as np
from sklearn.neural_network import MLPClassifier

from estimators import Run

FEATURES, HIDDEN = 8, 16
STEPS, ROWS, RATE = 40, 256, 0.1


def save_and_reload(model):
    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, "model.joblib")
        joblib.dump(model, path)
        return joblib.load(path)


def digest(model):
    return hashlib.sha256(b"".join(array.tobytes() for array in model.coefs_ + model.intercepts_)).hexdigest()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--launch", choices=["single"], default="single")
    parser.parse_args()

    x = np.random.RandomState(0).randn(ROWS, FEATURES)
    y = (x.sum(axis=1) > 0).astype(int)
    model = MLPClassifier(hidden_layer_sizes=(HIDDEN,), solver="sgd", learning_rate_init=RATE, random_state=0)
    for _ in range(STEPS):
        model.partial_fit(x, y, classes=[0, 1])
    if digest(save_and_reload(model)) != digest(model):
        raise SystemExit("The reloaded model has other weights than the saved one.")

    run = Run.get_context()
    run.log("first_loss", float(model.loss_curve_[0]))
    run.log("last_loss", float(model.loss_curve_[-1]))
    run.log("weights", digest(model))


if __name__ == "__main__":
    main()
