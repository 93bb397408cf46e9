"""Classify handwritten digits with a small convolutional network, on whichever backend Keras is given."""

import os

import keras
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

from estimators import Run

digits = load_digits()
images = (digits.images[..., None] / 16).astype("float32")
labels = keras.utils.to_categorical(digits.target)
x_train, x_test, y_train, y_test = train_test_split(images, labels, random_state=0)

model = keras.Sequential()
model.add(keras.layers.Conv2D(16, 3, activation="relu", input_shape=(8, 8, 1)))
model.add(keras.layers.Flatten())
model.add(keras.layers.Dense(10, activation="softmax"))
model.compile(keras.optimizers.Adam(0.01), "categorical_crossentropy", metrics=["accuracy"])
model.fit(x_train, y_train, epochs=5, verbose=2)

_, accuracy = model.evaluate(x_test, y_test, verbose=0)
run = Run.get_context()
run.log("backend", keras.backend.backend())
run.log("accuracy", float(accuracy))
os.makedirs("outputs", exist_ok=True)
model.save("outputs/model.h5")
