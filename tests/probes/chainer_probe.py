"""Train a tiny classifier with any Chainer from 5.1 on, and report its loss and weights."""

import argparse
import hashlib
import os
import tempfile

import chainer
import numpy as np

from estimators import Run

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


def save_and_reload(model):
    copy = make_model(0)
    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, "model.npz")
        chainer.serializers.save_npz(path, model)
        chainer.serializers.load_npz(path, copy)
    return copy


def digest(model):
    parameters = dict(model.namedparams())
    return hashlib.sha256(b"".join(parameters[name].array.tobytes() for name in sorted(parameters))).hexdigest()


def main():
    launches = {launch.__name__: launch for launch in (single, mpi)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--launch", choices=sorted(launches), default="single")
    model, losses = launches[parser.parse_args().launch]()
    if digest(save_and_reload(model)) != digest(model):
        raise SystemExit("The reloaded model has other weights than the saved one.")

    run = Run.get_context()
    run.log("first_loss", losses[0])
    run.log("last_loss", losses[-1])
    run.log("weights", digest(model))


if __name__ == "__main__":
    main()
