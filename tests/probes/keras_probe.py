"""Train a tiny classifier with any Keras from 2.2 on, on any backend, and report its loss and weights."""

import json
import os

import keras
import numpy as np
from harness import probe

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


def fit(model, *data, **options):
    return model, model.fit(*data, epochs=EPOCHS, verbose=0, **options).history["loss"]


def single():
    model = make_model(0)
    model.compile(keras.optimizers.SGD(RATE), LOSS)
    return fit(model, *make_data(0), batch_size=BATCH)


def mpi():
    import horovod.keras as hvd

    hvd.init()
    model = make_model(hvd.rank())
    model.compile(hvd.DistributedOptimizer(keras.optimizers.SGD(RATE)), LOSS)
    callbacks = [hvd.callbacks.BroadcastGlobalVariablesCallback(0)]
    return fit(model, *make_data(hvd.rank()), batch_size=BATCH, callbacks=callbacks)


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
    return fit(model, batches, steps_per_epoch=ROWS // BATCH)


def save_and_reload(trained, folder):
    fresh = make_model(0)  # The trained one is tied to its strategy or to Horovod's optimizer.
    fresh.set_weights(trained.get_weights())
    fresh.save(folder + "/model.h5")
    return keras.models.load_model(folder + "/model.h5", compile=False)


probe([single, mpi, multi_worker], save_and_reload, lambda model: model.get_weights())
