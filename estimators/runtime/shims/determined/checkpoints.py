"""A trial's checkpoints: a folder for each, named by its step, that appears whole."""

import json
import math
import os
import re
import shutil
import tempfile
from importlib import import_module
from typing import Any, List, Mapping, Optional

MODEL_FILE, OPTIMIZER_FILE, STATE_FILE = "determined-keras-model", "optimizer.npz", "state.json"


def steps_in(folder: str) -> List[int]:
    names = os.listdir(folder) if os.path.isdir(folder) else []
    return sorted(int(name[5:]) for name in names if re.fullmatch(r"step-\d+", name))


def path_of(folder: str, step: int) -> str:
    return os.path.join(folder, f"step-{step}")


class Checkpoints:
    """A score is the searcher's metric, turned so that higher is better."""

    def __init__(self, folder: str, storage: Mapping[str, int]) -> None:
        self.folder = folder
        self._best = max(storage["save_trial_best"], storage["save_experiment_best"])
        self._latest = max(storage["save_trial_latest"], 1)  # A restart or a promotion starts from it.

    def score(self, step: int) -> float:
        with open(os.path.join(path_of(self.folder, step), STATE_FILE)) as file:
            score = json.load(file)["score"]
        return -math.inf if score is None or math.isnan(score) else float(score)

    def is_best(self, score: Optional[float]) -> bool:
        return score is not None and all(score > self.score(step) for step in steps_in(self.folder))

    def save(self, model: Any, step: int, score: Optional[float]) -> None:
        draft = os.path.join(self.folder, ".draft")
        shutil.rmtree(draft, ignore_errors=True)
        os.makedirs(draft)
        file = os.path.join(draft, "model.h5")  # Keras goes by the ending.
        try:
            model.save(file)
        except NotImplementedError:  # HDF5 cannot hold the layout of a subclassed model or a custom layer.
            if os.path.exists(file):
                os.unlink(file)
            file = os.path.join(draft, "model.weights.h5")
            model.save_weights(file)
        os.rename(file, os.path.join(draft, MODEL_FILE))
        values = _backend().batch_get_value(optimizer_variables(model))
        import_module("numpy").savez(os.path.join(draft, OPTIMIZER_FILE), *values)
        with open(os.path.join(draft, STATE_FILE), "w") as state:
            json.dump({"step": step, "score": score, "saved_as": os.path.basename(file)}, state)
        os.rename(draft, path_of(self.folder, step))
        self._prune(draft)

    def _prune(self, draft: str) -> None:
        steps = steps_in(self.folder)
        scored = sorted((step for step in steps if self.score(step) > -math.inf), key=self.score, reverse=True)
        for step in set(steps) - {*scored[: self._best], *steps[-self._latest :]}:
            os.rename(path_of(self.folder, step), draft)
            shutil.rmtree(draft)


def restore(model: Any, path: str) -> None:
    """The model must have trained on a batch, so that it and its optimizer have their variables."""
    with open(os.path.join(path, STATE_FILE)) as file, tempfile.TemporaryDirectory() as scratch:
        link = os.path.join(scratch, os.path.basename(json.load(file)["saved_as"]))
        os.symlink(os.path.abspath(os.path.join(path, MODEL_FILE)), link)
        model.load_weights(link)
    with import_module("numpy").load(os.path.join(path, OPTIMIZER_FILE)) as saved:
        pairs = [(variable, saved[f"arr_{index}"]) for index, variable in enumerate(optimizer_variables(model))]
    if import_module("tensorflow").executing_eagerly():
        for variable, value in pairs:  # Keras 3's backend cannot set its own variables.
            variable.assign(value)
    else:
        _backend().batch_set_value(pairs)


def optimizer_variables(model: Any) -> List[Any]:
    optimizer = getattr(model.optimizer, "optimizer", model.optimizer)  # Keras wraps those of tf.train.
    variables = getattr(optimizer, "variables", None)
    if variables is None:
        return list(optimizer.weights)
    return list(variables() if callable(variables) else variables)


def _backend() -> Any:
    return import_module("tensorflow").keras.backend
