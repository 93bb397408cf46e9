"""Train a tiny classifier with any scikit-learn from 0.20 on, and report its loss and weights."""

import joblib
import numpy as np
from harness import probe
from sklearn.neural_network import MLPClassifier

FEATURES, HIDDEN = 8, 16
STEPS, ROWS, RATE = 40, 256, 0.1


def single():
    x = np.random.RandomState(0).randn(ROWS, FEATURES)
    y = (x.sum(axis=1) > 0).astype(int)
    model = MLPClassifier(hidden_layer_sizes=(HIDDEN,), solver="sgd", learning_rate_init=RATE, random_state=0)
    for _ in range(STEPS):
        model.partial_fit(x, y, classes=[0, 1])
    return model, model.loss_curve_


def save_and_reload(model, folder):
    joblib.dump(model, folder + "/model.joblib")
    return joblib.load(folder + "/model.joblib")


probe([single], save_and_reload, lambda model: model.coefs_ + model.intercepts_)
