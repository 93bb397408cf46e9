"""TensorFlow 1's `keras_to_tpu_model` and its strategy, on the CPU or the GPU."""

import functools
import inspect
from importlib import import_module
from typing import Any

from .tpu_rules import CORES, dimensions, require_divisible, require_fixed, require_whole_batches, say_no_tpu

KERAS_BATCH = 32
NOT_ON_A_TPU = ("sample_weight_mode", "weighted_metrics", "target_tensors")


class TPUDistributionStrategy:
    def __init__(self, tpu_cluster_resolver: Any = None, using_single_core: bool = False) -> None:
        self.num_towers = 1 if using_single_core else CORES


def keras_to_tpu_model(model: Any, strategy: Any = None) -> Any:
    strategy = TPUDistributionStrategy() if strategy is None else strategy
    if not isinstance(strategy, TPUDistributionStrategy):
        raise TypeError(f"strategy must be a tf.contrib.tpu.TPUDistributionStrategy, not {type(strategy)}.")
    for layer in model.layers:
        for node in layer._inbound_nodes:
            for tensor in import_module("tensorflow").contrib.framework.nest.flatten(node.output_tensors):
                require_fixed(dimensions(tensor.shape), f"the layer {layer.name}")
    say_no_tpu("keras_to_tpu_model returns a copy of the model that runs on this machine")
    tpu_model = _model_class()(_clone(model), model, 1 if model.stateful else strategy.num_towers)
    if getattr(model, "optimizer", None):
        metrics = model._compile_metrics if hasattr(model, "_compile_metrics") else model.metrics
        tpu_model.compile(_fresh(model.optimizer), model.loss, metrics, model.loss_weights)
    return tpu_model


def _clone(model: Any) -> Any:
    """A TPU compiles anew for each batch size, so the copy takes any, whatever its Input said."""
    layers = [] if model.stateful else [*model._layers, *model._input_layers]
    shapes = {layer: layer._batch_input_shape for layer in layers if getattr(layer, "_batch_input_shape", None)}
    try:
        for layer, shape in shapes.items():
            layer._batch_input_shape = (None, *shape[1:])
        clone = import_module("tensorflow").keras.models.clone_model(model)
    finally:
        for layer, shape in shapes.items():
            layer._batch_input_shape = shape
    clone.set_weights(model.get_weights())
    return clone


def _fresh(optimizer: Any) -> Any:
    """Keras wraps a tf.train optimizer, and keeps state in its own."""
    return optimizer.optimizer if hasattr(optimizer, "optimizer") else optimizer.from_config(optimizer.get_config())


def _samples(data: Any) -> int:
    """Of an array, or of a list or dict with one for each input."""
    first = next(iter(data.values())) if isinstance(data, dict) else data
    return len(first[0] if isinstance(first, (list, tuple)) and hasattr(first[0], "shape") else first)


def _makes_batches(data: Any) -> bool:
    return hasattr(data, "__next__") or isinstance(data, import_module("tensorflow").keras.utils.Sequence)


def _dataset(given: Any, steps: Any, steps_name: str) -> Any:
    """The dataset that a function returns, and None for arrays."""
    tf = import_module("tensorflow")
    if hasattr(given, "output_shapes"):
        raise ValueError("A TPU model takes no Dataset or Iterator. Pass a function that returns the Dataset.")
    if not callable(given):
        return None
    if steps is None:
        raise ValueError(f"A TPU model needs {steps_name} with a Dataset.")
    dataset = given()
    for shape in tf.contrib.framework.nest.flatten(dataset.output_shapes):
        require_fixed(dimensions(shape), "the Dataset", batch_too=True)
    return dataset


def _check(call: Any, cores: int) -> None:
    """`call` holds the arguments of fit, evaluate or predict. Each function there is replaced by its dataset."""
    steps_name = "steps_per_epoch" if "steps_per_epoch" in call else "steps"
    batch, validation = call["batch_size"] or KERAS_BATCH, call.get("validation_data")
    dataset = _dataset(call["x"], call[steps_name], steps_name)
    if dataset is not None and call.get("y") is not None:
        raise ValueError("y must be None with a Dataset, which holds the targets.")
    if dataset is not None:
        call.update(x=dataset, batch_size=None)
    elif _makes_batches(call["x"]):
        pass  # Each is checked as it comes.
    elif call[steps_name] is None:
        samples = _samples(call["x"])
        held_out = 0 if validation else samples - int(samples * (1 - call.get("validation_split", 0)))
        require_whole_batches(samples - held_out, batch, cores)
        require_whole_batches(held_out, batch, cores)
    else:
        require_divisible(_samples(call["x"]), cores)
    dataset = _dataset(validation, call.get("validation_steps"), "validation_steps")
    if dataset is not None:
        call["validation_data"] = dataset
    elif validation and not _makes_batches(validation):
        require_whole_batches(_samples(validation[0]), batch, cores)


@functools.lru_cache(maxsize=None)
def _model_class() -> Any:
    tf = import_module("tensorflow")
    model_class = tf.keras.Model

    def over_all_data(method: Any) -> Any:
        def checked(self: Any, *arguments: Any, **options: Any) -> Any:
            if tf.executing_eagerly():
                raise OSError("A TPU model does not run in eager mode.")
            bound = inspect.signature(method).bind(self, *arguments, **options)
            bound.apply_defaults()
            _check(bound.arguments, self._cores)
            return method(*bound.args, **bound.kwargs)

        return checked

    def over_one_batch(method: Any) -> Any:
        def checked(self: Any, x: Any, *arguments: Any, **options: Any) -> Any:
            require_divisible(_samples(x), self._cores)
            return method(self, x, *arguments, **options)

        return checked

    class KerasTPUModel(model_class):  # type: ignore[misc,valid-type]
        """It shares its layers with `plain`, an ordinary model that is the one saved."""

        fit, evaluate, predict = map(over_all_data, (model_class.fit, model_class.evaluate, model_class.predict))
        train_on_batch = over_one_batch(model_class.train_on_batch)
        test_on_batch = over_one_batch(model_class.test_on_batch)
        predict_on_batch = over_one_batch(model_class.predict_on_batch)

        def __init__(self, plain: Any, original: Any, cores: int) -> None:
            super().__init__(inputs=plain.inputs, outputs=plain.outputs, name=plain.name)
            # Past Keras's __setattr__, which would count the two models among the layers.
            self.__dict__.update(_plain=plain, _original=original, _cores=cores)

        def compile(self, *arguments: Any, **options: Any) -> None:
            given = inspect.signature(super().compile).bind(*arguments, **options).arguments
            for name in NOT_ON_A_TPU:
                if given.get(name):
                    raise ValueError(f"A TPU model cannot be compiled with {name}.")
            super().compile(*arguments, **options)
            self._plain.compile(*arguments, **options)

        def sync_to_cpu(self) -> Any:
            if tf.__version__.startswith(("1.10.", "1.11.")):  # These wrote the weights back to the given model.
                self._original.set_weights(self._plain.get_weights())
            return self._plain

        def get_weights(self) -> Any:
            return self.sync_to_cpu().get_weights()

        def save(self, *arguments: Any, **options: Any) -> Any:
            return self.sync_to_cpu().save(*arguments, **options)

        def save_weights(self, *arguments: Any, **options: Any) -> Any:
            return self.sync_to_cpu().save_weights(*arguments, **options)

        def load_weights(self, *arguments: Any, **options: Any) -> Any:
            return self._plain.load_weights(*arguments, **options)

        def shutdown(self) -> None:
            pass

    return KerasTPUModel
