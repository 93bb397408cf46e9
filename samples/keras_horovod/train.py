"""Classify handwritten digits with tf.keras, on several processes that Horovod keeps in step."""

import os

import horovod.tensorflow.keras as hvd
import tensorflow as tf
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

from estimators import Run

hvd.init()

images, labels = load_digits(return_X_y=True)
x_train, x_test, y_train, y_test = train_test_split(images / 16, labels, random_state=0)

# Equal shares: a rank with one batch more would wait for the others for ever.
share = len(x_train) // hvd.size()
mine = slice(hvd.rank() * share, (hvd.rank() + 1) * share)

model = tf.keras.Sequential()
model.add(tf.keras.layers.Dense(64, activation="relu", input_shape=(64,)))
model.add(tf.keras.layers.Dense(10, activation="softmax"))

# More ranks make a larger batch, which takes a larger step.
optimizer = hvd.DistributedOptimizer(tf.keras.optimizers.Adam(0.005 * hvd.size()))
# By default TensorFlow 2.0 and 2.1 take the gradients themselves, and Horovod never sees them.
options = {"experimental_run_tf_function": False} if tf.__version__.startswith(("2.0.", "2.1.")) else {}
model.compile(optimizer, "sparse_categorical_crossentropy", metrics=["accuracy"], **options)
model.fit(
    x_train[mine],
    y_train[mine],
    epochs=10,
    callbacks=[hvd.callbacks.BroadcastGlobalVariablesCallback(0)],
    verbose=2 if hvd.rank() == 0 else 0,
)

if hvd.rank() == 0:
    _, accuracy = model.evaluate(x_test, y_test, verbose=0)
    Run.get_context().log("accuracy", float(accuracy))
    os.makedirs("outputs", exist_ok=True)
    model.save("outputs/model.h5", include_optimizer=False)
