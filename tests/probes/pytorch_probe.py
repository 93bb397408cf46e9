"""Train a tiny classifier with any PyTorch from 1.0 on, and report its loss and weights."""

import torch
import torch.distributed
import torchvision
from harness import probe
from torch import nn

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


def save_and_reload(model, folder):
    copy = make_model(0)
    torch.save(model.state_dict(), folder + "/model.pt")
    copy.load_state_dict(torch.load(folder + "/model.pt"))
    return copy


print("torch", torch.__version__, "torchvision", torchvision.__version__)
probe([single, mpi, gloo], save_and_reload, lambda model: [each.detach().numpy() for each in model.parameters()])
