"""Refuse what a catalogue entry cannot do, naming the nearest entry that can."""

from __future__ import annotations

from collections.abc import Sequence

from estimators.config.catalogue import Entry
from estimators.config.packages import parse_all
from estimators.errors import UnsupportedError

LAUNCHER_WORDS = {
    "mpi": "Mpi(...)",
    "parameter_server": "ParameterServer(...)",
    "multi_worker": "ParameterServer(worker_count=..., parameter_server_count=0)",
    "gloo": "Gloo()",
    "nccl": "Nccl()",
}


def launcher_name(communicator: str, servers: int) -> str | None:
    """The word that an entry's `launchers` has for a communicator."""
    if communicator == "ParameterServer":
        return "parameter_server" if servers else "multi_worker"
    return None if communicator == "None" else communicator.lower()


def require_launcher(
    entry: Entry, launcher: str | None, parameter: str, conda: Sequence[str], pip: Sequence[str]
) -> None:
    if launcher is None or launcher in entry.launchers:
        return
    own = set(parse_all(conda, pip)) - set(parse_all(*entry.packages(gpu=False)))
    if launcher == "mpi" and any(package.name in ("horovod", "mpi4py") for package in own):
        return
    nearest = next((other for other in entry.siblings() if launcher in other.launchers), None)
    advice = [f"The nearest entry that can is {nearest.name}: give {nearest.parameters}."] if nearest else []
    if entry.launchers:
        advice.append(f"{entry.name} takes {' or '.join(LAUNCHER_WORDS[name] for name in entry.launchers)}.")
    what = "with MPI or Horovod" if launcher == "mpi" else f"as {LAUNCHER_WORDS[launcher]}"
    raise UnsupportedError(f"{parameter}: {entry.name} cannot run {what}.", " ".join(advice) or "Run one process.")


def require_gpu_builds(entry: Entry) -> None:
    if entry.gpu.unavailable:
        nearest = next((other for other in entry.siblings() if not other.gpu.unavailable), None)
        advice = f"The nearest entry that has them is {nearest.name}: give {nearest.parameters}. " if nearest else ""
        message = f"use_gpu: {entry.name} has no GPU builds. {entry.gpu.unavailable}"
        raise UnsupportedError(message, f"{advice}To run on the CPU, pass --cpu or set ESTIMATORS_CPU=1.")
