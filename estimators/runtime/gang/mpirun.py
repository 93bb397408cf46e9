"""The mpirun of a job with agents. It starts its daemons through them, so the nodes need no sshd."""

import json
import os
import shlex
import subprocess
import sys
from typing import Any, Dict, List, Mapping, Sequence, Tuple

from .. import open_mpi
from .node import Node

RELAY_VARIABLE = "ESTIMATORS_RELAY"
RELAY = ["-E", "-S", "-m", "estimators.gang.relay"]
Facts = Sequence[Mapping[str, Any]]


def command(node: Node, facts: Facts, port: int) -> Tuple[List[str], Dict[str, str]]:
    """The command, and the variables that it has unless the user set them."""
    program, major = node.settings["mpi"] or _find()
    names = _host_names(facts)
    counts = [0] * len(names)
    for index in node.launch["placement"]:
        counts[index] += 1
    hostfile = node.folder.file("ranks", "hostfile")
    with open(hostfile, "w") as file:
        file.writelines(f"{name}{' slots=' if major else ':'}{count}\n" for name, count in zip(names, counts))
    # MPICH takes an ssh that ends before its daemon for a failure. Open MPI's daemons detach themselves.
    relay = {"port": port, "attempt": node.folder.attempt, "hostfile": hostfile, "lasts": not major}
    variables = {RELAY_VARIABLE: json.dumps(relay)}
    # Relative, since Open MPI splits the path at commas.
    relative = os.path.relpath(hostfile) if os.path.samefile("..", node.folder.path) else hostfile
    if major:
        options = [*open_mpi.OPTIONS, "--hostfile", relative]
        variables.update(_open_mpi_variables(major, facts))
    else:
        options = ["-f", hostfile, "-genvnone", "-launcher", "rsh", "-launcher-exec", _relay_script(node)]
        options += ["-localhost", names[0]]
    return [program, *options, "-n", str(node.launch["world_size"]), *node.wrapper()], variables


def _find() -> Tuple[str, int]:
    program = open_mpi.find_mpirun()
    banner = subprocess.run([program, "--version"], stdout=subprocess.PIPE, stderr=subprocess.STDOUT).stdout
    return program, open_mpi.major_version(banner.decode(errors="replace"))


def _host_names(facts: Facts) -> List[str]:
    """Addresses, which need no name server. Nodes that share one get labels that mpirun takes for other hosts."""
    names = [each["address"] for each in facts]
    if len(set(names)) == len(names):
        return names
    return [names[0], *(f"127.1.{index // 250}.{index % 250 + 1}" for index in range(1, len(names)))]


def _open_mpi_variables(major: int, facts: Facts) -> Dict[str, str]:
    parameters = open_mpi.parameters(major, crowded=any(each["crowded"] for each in facts))
    if len(facts) > 1:
        parameters.pop("plm", None)
        parameters["btl"] += ",tcp"
        if len({each["address"] for each in facts}) < len(facts):
            parameters["btl"] = "self,tcp"  # Two daemons on one host would take the same shared memory.
        if all(each["fast"] for each in facts):
            # Open MPI then chooses among all that it was built with.
            del parameters["pml"], parameters["btl"]
    # Left to itself it would also try interfaces such as docker0, which have the same address on every host.
    names = {each["interface"] for each in facts}
    include = ",".join(sorted(filter(None, names if len(names) == 1 else {each["subnet"] for each in facts})))
    parameters.update({"btl_tcp_if_include": include} if include else {})
    variables = {f"OMPI_MCA_{name}": value for name, value in parameters.items()}
    if len(facts) > 1:
        prefix, shell = ("OMPI_MCA_", "plm_rsh") if major < 5 else ("PRTE_MCA_", "plm_ssh")
        daemons = {
            f"{shell}_agent": " ".join([os.path.basename(sys.executable), *RELAY]),
            f"{shell}_no_tree_spawn": "1",
        }
        daemons.update({"oob_tcp_if_include" if major < 5 else "prte_if_include": include} if include else {})
        variables.update((prefix + name, value) for name, value in daemons.items())
    return variables


def _relay_script(node: Node) -> str:
    """MPICH takes a program's path alone."""
    path = node.folder.file("ranks", "relay")
    with open(path, "w") as file:
        file.write('#!/bin/sh\nexec {} "$@"\n'.format(" ".join(map(shlex.quote, [sys.executable, *RELAY]))))
    os.chmod(path, 0o755)
    return path
