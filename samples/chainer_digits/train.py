"""Train a classifier of handwritten digits with ChainerMN, on any number of ranks."""

import argparse
import hashlib
import os

import chainer
import chainer.functions as F
import chainer.links as L
import chainermn
import numpy as np

from estimators import Run


def load_digits(path):
    """Return the training and the test set: MNIST from an .npz file, or else scikit-learn's 8x8 digits."""
    if path:
        with np.load(path) as data:
            parts = [(data["x_" + name] / 255, data["y_" + name]) for name in ("train", "test")]
    else:
        from sklearn import datasets, model_selection

        images, labels = datasets.load_digits(return_X_y=True)
        x_train, x_test, y_train, y_test = model_selection.train_test_split(
            images / 16, labels, test_size=0.2, stratify=labels, random_state=0
        )
        parts = [(x_train, y_train), (x_test, y_test)]
    return [(x.reshape(len(x), -1).astype(np.float32), y.astype(np.int32)) for x, y in parts]


def fingerprint(model):
    weights = b"".join(parameter.array.tobytes() for _, parameter in sorted(model.namedparams()))
    return hashlib.sha256(weights).hexdigest()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", help="an mnist.npz with x_train, y_train, x_test and y_test")
    parser.add_argument("--epochs", type=int, help="by default 5 on MNIST and 40 on the small digits")
    parser.add_argument("--batch-size", type=int, default=32, help="on each rank")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()

    run = Run.get_context()
    communicator = chainermn.create_communicator("naive")
    rank, size = communicator.rank, communicator.size
    (x_train, y_train), (x_test, y_test) = load_digits(args.data)

    # Each rank starts from its own weights; ChainerMN's first update replaces them with rank 0's.
    np.random.seed(args.seed + rank)
    model = chainer.Sequential(L.Linear(x_train.shape[1], 128), F.relu, L.Linear(128, 10))
    optimizer = chainermn.create_multi_node_optimizer(chainer.optimizers.Adam(), communicator)
    optimizer.setup(model)

    # All ranks shuffle alike and take equal shares, so that they make the same number of updates.
    shuffler = np.random.RandomState(args.seed)
    for epoch in range(1, (args.epochs or (5 if args.data else 40)) + 1):
        share = shuffler.permutation(len(x_train))[rank : len(x_train) // size * size : size]
        losses = []
        for start in range(0, len(share), args.batch_size):
            batch = share[start : start + args.batch_size]
            loss = F.softmax_cross_entropy(model(x_train[batch]), y_train[batch])
            model.cleargrads()
            loss.backward()
            optimizer.update()
            losses.append(float(loss.array))
        run.log("loss", np.mean(losses))
        if rank == 0 and (args.data or epoch % 10 == 0):
            print(f"epoch {epoch}: loss {np.mean(losses):.4f}")

    with chainer.no_backprop_mode():
        accuracy = float(F.accuracy(model(x_test), y_test).array)
    run.log("accuracy", accuracy)
    run.log("ranks", size)
    run.log("weights_sha256", fingerprint(model))
    print(f"Chainer {chainer.__version__}, rank {rank} of {size}: test accuracy {accuracy:.4f}")
    if rank == 0:
        os.makedirs("outputs", exist_ok=True)
        chainer.serializers.save_npz("outputs/model.npz", model)


if __name__ == "__main__":
    main()
