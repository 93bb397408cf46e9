"""The commands that start a job's nodes on this machine."""

from __future__ import annotations

import os

from estimators.compute.nodes import ContainerNode, HostNode, Node, node_cards
from estimators.compute.target import FROM_CLIENT, Prepared, Request
from estimators.job import Job
from estimators.launch import ranks
from estimators.runtime.records import RunFolder
from estimators.runtime.roster import LOOPBACK, roster
from estimators.runtime.system import usable_cores
from estimators.store.secrets import private_folder
from estimators.store.settings import Settings


def request(job: Job, prepared: Prepared, folder: RunFolder, settings: Settings) -> Request:
    nodes: list[Node] = [HostNode(job, prepared)] * job.node_count
    if job.container and prepared.image:
        nodes = [ContainerNode(job, job.container, prepared, folder, settings, index) for index in range(len(nodes))]
    variables = prepared.launcher_variables(job, has_agents=len(nodes) > 1)
    variables |= {name: value for name, value in os.environ.items() if name.startswith(FROM_CLIENT)}
    variables["ESTIMATORS_PRIVATE"] = str(private_folder(folder.id))
    if len(nodes) > 1:
        return _with_agents(job, prepared, folder, nodes, variables)
    variables |= _cards(job, prepared, 0) | ranks.thread_limits(job, prepared.cores, {**variables, **job.variables})
    launch = ranks.description(job, folder, nodes[0].input_paths())
    launch["roster"] = roster(launch, [LOOPBACK], prepared.ports)
    command = ranks.command(job, prepared.python, prepared.mpi, folder)
    return nodes[0].wrap(command, variables, folder.runtime)._replace(launch=launch)


def _with_agents(
    job: Job, prepared: Prepared, folder: RunFolder, nodes: list[Node], variables: dict[str, str]
) -> Request:
    from estimators.launch import gang

    requests = []
    if job.launcher == "mpi" and job.world_size > usable_cores():
        # Each agent knows only its own ranks, and would let them spin on cores that they share.
        variables = {"OMPI_MCA_mpi_yield_when_idle": "1"} | variables
    for index, node in enumerate(nodes):
        own = [f"{name}={value}" for name, value in _cards(job, prepared, index).items()]
        command = [*(["env", *own] if own else []), *gang.command(prepared.python, folder), str(index)]
        requests.append(node.wrap(command, variables, folder.runtime))
    first = requests[0]
    work = folder.work if first.container or job.shares_work else None
    settings = gang.Gang(prepared.cores, work, on_loopback=nodes[0].is_on_the_hosts_network)
    launch = gang.description(job, folder, nodes[0].input_paths(), settings, prepared.mpi, inherited=variables)
    return first._replace(launch=launch, others=[each.command for each in requests[1:]])


def _cards(job: Job, prepared: Prepared, node: int) -> dict[str, str]:
    """A container is given its cards by the engine."""
    if not job.gpus or prepared.image:
        return {}
    return {"CUDA_VISIBLE_DEVICES": ",".join(node_cards(job, node) or map(str, range(job.gpus)))}
