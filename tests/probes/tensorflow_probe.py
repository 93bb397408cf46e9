"""Train a tiny classifier with any TensorFlow from 1.10 on, and report its loss and weights."""

import json
import os
import time

import numpy as np
import tensorflow as tf
from harness import probe

FEATURES, HIDDEN, CLASSES = 8, 16, 2
ROWS, BATCH, EPOCHS = 256, 32, 5
RATE = 0.1
LOSS = "sparse_categorical_crossentropy"

VERSION = tuple(int(part) for part in tf.__version__.split(".")[:2])
v1 = tf.compat.v1 if VERSION >= (1, 13) else tf


def make_data(rank):
    x = np.random.RandomState(rank).randn(ROWS, FEATURES).astype("float32")
    return x, (x.sum(axis=1) > 0).astype("int32")


def make_model(rank):
    def dense(units, seed, **options):
        start = tf.keras.initializers.RandomUniform(-0.3, 0.3, seed=seed)
        return tf.keras.layers.Dense(units, kernel_initializer=start, **options)

    hidden = dense(HIDDEN, 2 * rank + 1, activation="relu", input_shape=(FEATURES,))
    return tf.keras.Sequential([hidden, dense(CLASSES, 2 * rank + 2, activation="softmax")])


def make_optimizer():
    # Not Adam: before 1.13 it races on its step counter, and the ranks drift apart.
    return tf.keras.optimizers.SGD(RATE)


def read_task():
    config = json.loads(os.environ["TF_CONFIG"])
    return config["cluster"], config["task"]["type"], config["task"]["index"]


def single():
    model = make_model(0)
    model.compile(make_optimizer(), LOSS)
    history = model.fit(*make_data(0), batch_size=BATCH, epochs=EPOCHS, verbose=0)
    return model.get_weights(), history.history["loss"]


def mpi():
    import horovod.tensorflow.keras as hvd

    hvd.init()
    model = make_model(hvd.rank())
    # By default 2.0 and 2.1 take the gradients themselves, and Horovod never sees them.
    options = {"experimental_run_tf_function": False} if (2, 0) <= VERSION < (2, 2) else {}
    model.compile(hvd.DistributedOptimizer(make_optimizer()), LOSS, **options)
    callbacks = [hvd.callbacks.BroadcastGlobalVariablesCallback(0)]
    history = model.fit(*make_data(hvd.rank()), batch_size=BATCH, epochs=EPOCHS, callbacks=callbacks, verbose=0)
    return model.get_weights(), history.history["loss"]


def multi_worker():
    module = tf.distribute if VERSION >= (2, 4) else tf.distribute.experimental
    strategy = module.MultiWorkerMirroredStrategy()
    cluster, _, rank = read_task()
    with strategy.scope():
        model = make_model(rank)
        model.compile(make_optimizer(), LOSS)

    # Each worker has rows of its own already, so TensorFlow must not shard them again.
    options = tf.data.Options()
    if VERSION >= (2, 1):
        options.experimental_distribute.auto_shard_policy = tf.data.experimental.AutoShardPolicy.OFF
    else:
        options.experimental_distribute.auto_shard = False
    rows = tf.data.Dataset.from_tensor_slices(make_data(rank)).repeat()
    batches = rows.batch(BATCH * len(cluster["worker"])).with_options(options)
    history = model.fit(batches, steps_per_epoch=ROWS // BATCH, epochs=EPOCHS, verbose=0)
    return model.get_weights(), history.history["loss"]


def parameter_server():
    cluster, role, rank = read_task()
    start = make_model(rank).get_weights()
    with tf.Graph().as_default():
        spec = tf.train.ClusterSpec(cluster)
        # Workers see only the servers and themselves, so one that ends does not stall the rest.
        device = "/job:" + role + "/task:" + str(rank)
        config = v1.ConfigProto(device_filters=["/job:ps", device])
        server = v1.train.Server(spec, job_name=role, task_index=rank, config=config)
        if role == "ps":
            server.join()

        x, y = make_data(rank)
        with v1.device(v1.train.replica_device_setter(cluster=spec, worker_device=device)):
            weights = [v1.Variable(value) for value in start]
            arrivals = v1.Variable(0, trainable=False)
            arrive = v1.assign_add(arrivals, 1, use_locking=True)
            logits = tf.matmul(tf.nn.relu(tf.matmul(x, weights[0]) + weights[1]), weights[2]) + weights[3]
            loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels=y, logits=logits))
            step = v1.train.GradientDescentOptimizer(RATE).minimize(loss)
            missing = v1.report_uninitialized_variables()

        def meet(times):
            session.run(arrive)
            while session.run(arrivals) < times * len(cluster["worker"]):
                time.sleep(0.05)

        with v1.Session(server.target, config=config) as session:
            if rank == 0:
                session.run(v1.global_variables_initializer())
            while len(session.run(missing)):
                time.sleep(0.05)
            first_loss = session.run(loss)
            meet(1)
            for _ in range(EPOCHS * ROWS // BATCH):
                session.run(step)
            meet(2)
            return session.run(weights), [first_loss, session.run(loss)]


def save_and_reload(weights, folder):
    # A fresh model: the trained one is tied to its strategy or to Horovod's optimizer.
    model = make_model(0)
    model.set_weights(weights)
    model.save(folder + "/model.h5")
    return tf.keras.models.load_model(folder + "/model.h5", compile=False).get_weights()


probe([single, mpi, multi_worker, parameter_server], save_and_reload)
