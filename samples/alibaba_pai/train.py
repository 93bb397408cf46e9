"""Tell upright bars from level ones, reading JPEG files from a bucket through a queue, as on Alibaba PAI."""

import os

import numpy as np
import tensorflow as tf

from estimators import Run

tf.flags.DEFINE_string("buckets", "", "The folder of images")
tf.flags.DEFINE_string("checkpointDir", "", "The folder for the model")
tf.flags.DEFINE_integer("steps", 100, "Training steps")
tf.flags.DEFINE_integer("batch_size", 32, "Images in a step")
FLAGS = tf.flags.FLAGS


def draw_images(count=64):
    """So that the sample needs no download."""
    tf.gfile.MakeDirs(FLAGS.buckets)
    pixels = tf.placeholder(tf.uint8, [8, 8, 1])
    jpeg = tf.image.encode_jpeg(pixels)
    with tf.Session() as session:
        for number in range(count):
            image = np.random.randint(60, size=(8, 8, 1))
            image[:, 3:5] = 255
            name, image = ("upright", image) if number % 2 else ("level", image.transpose(1, 0, 2))
            with tf.gfile.GFile(os.path.join(FLAGS.buckets, f"{number}.{name}.jpg"), "wb") as file:
                file.write(session.run(jpeg, {pixels: image}))


pattern = os.path.join(FLAGS.buckets, "*.jpg")
if not (tf.gfile.IsDirectory(FLAGS.buckets) and tf.gfile.Glob(pattern)):
    draw_images()

name, content = tf.WholeFileReader().read(tf.train.string_input_producer(tf.gfile.Glob(pattern)))
image = tf.reshape(tf.cast(tf.image.decode_jpeg(content, channels=1), tf.float32) / 255, [64])
label = tf.cast(tf.strings.regex_full_match(name, r".*\.upright\.jpg"), tf.int64)
images, labels = tf.train.shuffle_batch([image, label], FLAGS.batch_size, capacity=200, min_after_dequeue=50)

logits = tf.layers.dense(images, 2)
loss = tf.losses.sparse_softmax_cross_entropy(labels, logits)
# The session saves a last checkpoint only if the global step has moved.
train = tf.train.AdamOptimizer(0.05).minimize(loss, global_step=tf.train.get_or_create_global_step())
accuracy = tf.reduce_mean(tf.cast(tf.equal(tf.argmax(logits, 1), labels), tf.float32))

with tf.train.MonitoredTrainingSession(checkpoint_dir=FLAGS.checkpointDir) as session:
    for _ in range(FLAGS.steps):
        session.run(train)
    Run.get_context().log("accuracy", float(session.run(accuracy)))
