"""How a job is spread over processes.

The constructors only store their counts. The estimator or configuration that takes the object checks them.
"""

from __future__ import annotations

from estimators.config.section import Field, Section
from estimators.store import kinds

COMMUNICATOR = kinds.one_of(
    "None",
    "Mpi",
    "ParameterServer",
    "Gloo",
    "Nccl",
    aliases={"IntelMpi": "Mpi", "OpenMpi": "Mpi", "ps": "ParameterServer"},
)


class Mpi(Section):
    """An MPI job, which is also how Horovod runs."""

    process_count_per_node = Field(kinds.COUNT, 1, "Ranks on each node.")

    def __init__(self, process_count_per_node: int = 1) -> None:
        vars(self).update(process_count_per_node=process_count_per_node)


class MpiConfiguration(Mpi):
    node_count = Field(kinds.COUNT, 1, "Nodes, where the run configuration's own count is 1.")

    def __init__(self, process_count_per_node: int = 1, node_count: int = 1) -> None:
        vars(self).update(process_count_per_node=process_count_per_node, node_count=node_count)


class ParameterServer(Section):
    """A TensorFlow job described by TF_CONFIG. With no servers, it is a multi-worker job."""

    worker_count = Field(kinds.COUNT, 1, "Workers in all.")
    parameter_server_count = Field(kinds.whole_number(0), 1, "Parameter servers in all; 0 for a multi-worker job.")

    def __init__(self, worker_count: int = 1, parameter_server_count: int = 1) -> None:
        vars(self).update(worker_count=worker_count, parameter_server_count=parameter_server_count)


class TensorflowConfiguration(ParameterServer):
    pass


class Gloo:
    """A torch.distributed job on the Gloo backend."""


class Nccl:
    """A torch.distributed job on the NCCL backend, which needs GPUs."""


class PyTorchConfiguration(Section):
    communication_backend = Field(kinds.one_of("nccl", "gloo"), "nccl", "What the script passes to torch.")
    process_count = Field(kinds.COUNT.or_none(), None, "Processes in all; by default one on each node.")
    node_count = Field(kinds.COUNT, 1, "Nodes, where the run configuration's own count is 1.")

    def __init__(self, communication_backend: str = "Nccl", process_count: int | None = None, node_count: int = 1):
        self.communication_backend = communication_backend
        vars(self).update(process_count=process_count, node_count=node_count)


def communicator_of(distribution: object) -> str | None:
    """The communicator that one of this module's objects stands for."""
    if isinstance(distribution, PyTorchConfiguration):
        return COMMUNICATOR.convert(distribution.communication_backend)
    return next((cls.__name__ for cls in (Mpi, ParameterServer, Gloo, Nccl) if isinstance(distribution, cls)), None)
