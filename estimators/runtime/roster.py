"""Where each rank runs and listens. It is known before a job of one node starts, and later for more nodes."""

import socket
from typing import Any, Dict, List, Mapping, Sequence

LOOPBACK = "127.0.0.1"


def free_ports(count: int, address: str) -> List[int]:
    listeners = [socket.socket() for _ in range(count)]
    try:
        for listener in listeners:
            listener.bind((address, 0))
        return [listener.getsockname()[1] for listener in listeners]
    finally:
        for listener in listeners:
            listener.close()


def port_names(launch: Mapping[str, Any], node: int) -> List[str]:
    counts = [role["ports"] for role in launch["roles"] for _ in range(role["replicas"])]
    ranks = [rank for rank, place in enumerate(launch["placement"]) if place == node]
    names = [f"PORT_{rank}_{index}" for rank in ranks for index in range(counts[rank])]
    return ["MASTER_PORT", *names] if node == 0 else names


def roster(launch: Mapping[str, Any], hosts: Sequence[str], ports: Mapping[str, object]) -> Dict[str, str]:
    """The values that a job's templates name, given each node's address and all the nodes' ports."""
    values = {f"HOST_{rank}": hosts[node] for rank, node in enumerate(launch["placement"])}
    values.update((name, str(port)) for name, port in ports.items())
    return values
