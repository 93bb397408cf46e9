"""Train a tiny classifier with any Chainer from 5.1 on, and report its loss and weights."""

import chainer
import numpy as np
from harness import probe

FEATURES, HIDDEN, CLASSES = 8, 16, 2
STEPS, ROWS, RATE = 40, 256, 0.1


def make_model(rank):
    np.random.seed(rank)
    linear = chainer.links.Linear
    return chainer.Sequential(linear(FEATURES, HIDDEN), chainer.functions.relu, linear(HIDDEN, CLASSES))


def train(optimizer, rank):
    x = np.random.RandomState(1000 + rank).randn(ROWS, FEATURES).astype("float32")
    y = (x.sum(axis=1) > 0).astype("int32")
    model = make_model(rank)
    optimizer.setup(model)
    losses = []
    for _ in range(STEPS):
        model.cleargrads()
        loss = chainer.functions.softmax_cross_entropy(model(x), y)
        loss.backward()
        optimizer.update()
        losses.append(float(loss.array))
    return model, losses


def single():
    return train(chainer.optimizers.SGD(RATE), 0)


def mpi():
    import chainermn

    communicator = chainermn.create_communicator("naive")
    optimizer = chainermn.create_multi_node_optimizer(chainer.optimizers.SGD(RATE), communicator)
    return train(optimizer, communicator.rank)


def save_and_reload(model, folder):
    copy = make_model(0)
    chainer.serializers.save_npz(folder + "/model.npz", model)
    chainer.serializers.load_npz(folder + "/model.npz", copy)
    return copy


probe([single, mpi], save_and_reload, lambda model: [each.array for _, each in sorted(model.namedparams())])
