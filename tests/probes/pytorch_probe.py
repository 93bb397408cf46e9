"""Train a tiny classifier with any PyTorch from 1.0 on, and report its loss and weights."""

import argparse
import hashlib
import os
import tempfile

import torch
import torch.distributed
import torchvision
from torch import nn

from estimators import Run

FEATURES, HIDDEN, CLASSES = 8, 16, 2
STEPS, ROWS, RATE = 40, 256, 0.1

VERSION = tuple(int(part) for part in torch.__version__.split(".")[:2])


def make_model(rank):
    torch.manual_seed(rank)
    return nn.Sequential(nn.Linear(FEATURES, HIDDEN), nn.ReLU(), nn.Linear(HIDDEN, CLASSES))


def make_optimizer(model):
    return torch.optim.SGD(model.parameters(), lr=RATE)


def train(model, optimizer, rank):
    torch.manual_seed(1000 + rank)
    x = torch.randn(ROWS, FEATURES)
    y = (x.sum(dim=1) > 0).long()
    losses = []
    for _ in range(STEPS):
        optimizer.zero_grad()
        loss = nn.functional.cross_entropy(model(x), y)
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return losses


def single():
    model = make_model(0)
    return model, train(model, make_optimizer(model), 0)


def mpi():
    import horovod.torch as hvd

    hvd.init()
    model = make_model(hvd.rank())
    hvd.broadcast_parameters(model.state_dict(), root_rank=0)
    optimizer = hvd.DistributedOptimizer(make_optimizer(model), named_parameters=model.named_parameters())
    return model, train(model, optimizer, hvd.rank())


def gloo():
    torch.distributed.init_process_group("gloo", init_method="env://")
    rank = torch.distributed.get_rank()
    model = make_model(rank)
    # Before 1.2, models on the CPU had a wrapper of their own.
    wrap = nn.parallel.DistributedDataParallel if VERSION >= (1, 2) else nn.parallel.DistributedDataParallelCPU
    losses = train(wrap(model), make_optimizer(model), rank)
    torch.distributed.barrier()
    torch.distributed.destroy_process_group()
    return model, losses


def save_and_reload(model):
    copy = make_model(0)
    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, "model.pt")
        torch.save(model.state_dict(), path)
        copy.load_state_dict(torch.load(path))
    return copy


def digest(model):
    return hashlib.sha256(b"".join(p.detach().numpy().tobytes() for p in model.parameters())).hexdigest()


def main():
    launches = {launch.__name__: launch for launch in (single, mpi, gloo)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--launch", choices=sorted(launches), default="single")
    launch = launches[parser.parse_args().launch]
    print("torch", torch.__version__, "torchvision", torchvision.__version__)
    model, losses = launch()
    if digest(save_and_reload(model)) != digest(model):
        raise SystemExit("The reloaded model has other weights than the saved one.")

    run = Run.get_context()
    run.log("first_loss", losses[0])
    run.log("last_loss", losses[-1])
    run.log("weights", digest(model))


if __name__ == "__main__":
    main()
