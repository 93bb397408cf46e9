"""Classify handwritten digits with TensorFlow 1: servers hold the weights, and workers update them.

Every process runs this script, and learns its part from TF_CONFIG.
"""

import json
import os
import time

import numpy as np
import tensorflow as tf
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

from estimators import Run

STEPS = 1000  # of all the workers together

tf_config = json.loads(os.environ["TF_CONFIG"])
cluster = tf.train.ClusterSpec(tf_config["cluster"])
role, index = tf_config["task"]["type"], tf_config["task"]["index"]

# A worker talks only to the servers, so it does not wait for workers that have ended.
device = "/job:" + role + "/task:" + str(index)
config = tf.ConfigProto(device_filters=["/job:ps", device])
server = tf.train.Server(cluster, job_name=role, task_index=index, config=config)
if role == "ps":
    server.join()  # never returns: the servers are stopped when the workers have ended

images, labels = load_digits(return_X_y=True)
x_train, x_test, y_train, y_test = train_test_split(images / 16, labels, random_state=0)

with tf.device(tf.train.replica_device_setter(cluster=cluster, worker_device=device)):
    x = tf.placeholder(tf.float32, [None, 64])
    y = tf.placeholder(tf.int64, [None])
    logits = tf.layers.dense(tf.layers.dense(x, 64, tf.nn.relu), 10)
    loss = tf.losses.sparse_softmax_cross_entropy(y, logits)
    accuracy = tf.reduce_mean(tf.cast(tf.equal(tf.argmax(logits, 1), y), tf.float32))
    step = tf.train.get_or_create_global_step()
    train = tf.train.AdamOptimizer(0.005).minimize(loss, global_step=step)

if index != 0:
    # Left to itself, a worker that arrives before worker 0 sleeps for 30 s and misses the training.
    missing = tf.report_uninitialized_variables()
    with tf.Session(server.target, config=config) as session:
        while len(session.run(missing)):
            time.sleep(0.1)

random = np.random.RandomState(index)
with tf.train.MonitoredTrainingSession(server.target, is_chief=index == 0, config=config) as session:
    while session.run(step) < STEPS:
        batch = random.choice(len(x_train), 32)
        session.run(train, {x: x_train[batch], y: y_train[batch]})
    if index == 0:
        Run.get_context().log("accuracy", float(session.run(accuracy, {x: x_test, y: y_test})))
