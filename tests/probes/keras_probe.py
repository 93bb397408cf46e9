"""Train a tiny classifier with any Keras from 2.2 on, on any backend, and report its loss and weights."""

import argparse
import hashlib
import json
import os
import tempfile

import keras
import numpy as np

from estimators import Run

FEATURES, HIDDEN, CLASSES = 8, 16, 2
ROWS, BATCH, EPOCHS = 256, 32, 5
RATE = 0.1
LOSS = "categorical_crossentropy"


def make_data(rank):
    x = np.random.RandomState(rank).randn(ROWS, FEATURES).astype("float32")
    return x, np.eye(CLASSES, dtype="float32")[(x.sum(axis=1) > 0).astype(int)]


def make_model(rank):
    def dense(units, activation, seed):
        start = keras.initializers.RandomUniform(-0.3, 0.3, seed=seed)
        return keras.layers.Dense(units, activation=activation, kernel_initializer=start)

    inputs = keras.Input(shape=(FEATURES,))
    hidden = dense(HIDDEN, "relu", 2 * rank + 1)(inputs)
    return keras.Model(inputs, dense(CLASSES, "softmax", 2 * rank + 2)(hidden))


def single():
    model = make_model(0)
    model.compile(keras.optimizers.SGD(RATE), LOSS)
    return model, model.fit(*make_data(0), batch_size=BATCH, epochs=EPOCHS, verbose=0)


def mpi():
    import horovod.keras as hvd

    hvd.init()
    model = make_model(hvd.rank())
    model.compile(hvd.DistributedOptimizer(keras.optimizers.SGD(RATE)), LOSS)
    callbacks = [hvd.callbacks.BroadcastGlobalVariablesCallback(0)]
    return model, model.fit(*make_data(hvd.rank()), batch_size=BATCH, epochs=EPOCHS, callbacks=callbacks, verbose=0)


def multi_worker():
    import tensorflow as tf

    config = json.loads(os.environ["TF_CONFIG"])
    rank, workers = config["task"]["index"], len(config["cluster"]["worker"])
    with tf.distribute.MultiWorkerMirroredStrategy().scope():
        model = make_model(rank)
        model.compile(keras.optimizers.SGD(RATE), LOSS)

    # Each worker has rows of its own already, so TensorFlow must not shard them again.
    options = tf.data.Options()
    options.experimental_distribute.auto_shard_policy = tf.data.experimental.AutoShardPolicy.OFF
    rows = tf.data.Dataset.from_tensor_slices(make_data(rank)).repeat()
    batches = rows.batch(BATCH * workers).with_options(options)
    return model, model.fit(batches, steps_per_epoch=ROWS // BATCH, epochs=EPOCHS, verbose=0)


def save_and_reload(weights):
    # A fresh model: the trained one is tied to its strategy or to Horovod's optimizer.
    model = make_model(0)
    model.set_weights(weights)
    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, "model.h5")
        model.save(path)
        return keras.models.load_model(path, compile=False).get_weights()


def digest(arrays):
    return hashlib.sha256(b"".join(array.tobytes() for array in arrays)).hexdigest()


def main():
    launches = {launch.__name__: launch for launch in (single, mpi, multi_worker)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--launch", choices=sorted(launches), default="single")
    model, history = launches[parser.parse_args().launch]()
    weights, losses = model.get_weights(), history.history["loss"]
    if digest(save_and_reload(weights)) != digest(weights):
        raise SystemExit("The reloaded model has other weights than the saved one.")

    run = Run.get_context()
    run.log("first_loss", float(losses[0]))
    run.log("last_loss", float(losses[-1]))
    run.log("weights", digest(weights))


if __name__ == "__main__":
    main()
