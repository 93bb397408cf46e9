"""The command and the settings of the agents, which run every job that is remote or has several nodes."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any, NamedTuple

from estimators.job import Job
from estimators.launch import mpi, ranks
from estimators.runtime.gang.folder import TOKEN_FILE
from estimators.runtime.records import RunFolder, write_atomically
from estimators.store.secrets import make_private_folder


class Gang(NamedTuple):
    """What a target tells the agents.

    With no `cores`, each node uses all that it has. `work` is the working folder, where that has one path on every
    node. With `packs`, the agents lay the source out from there. A `resumable` job that is interrupted is not over.
    """

    cores: int | None = None
    work: str | None = None
    packs: str | None = None
    network: str | None = None
    on_loopback: bool = False
    scheduler: bool = False
    resumable: bool = False
    join_seconds: float = 120


def command(python: str, folder: RunFolder) -> list[str]:
    """To be run in the run's runtime folder, and followed by the node's number and node 0's addresses."""
    return [python, "-E", "-S", "-m", "estimators.gang", folder.path]


def description(
    job: Job,
    folder: RunFolder,
    inputs: Mapping[str, str],
    gang: Gang,
    build: mpi.MpiBuild | None,
    inherited: Mapping[str, str] = {},
) -> dict[str, Any]:
    """`folder` is the client's. With no `build`, node 0 looks for mpirun beside its Python.

    The agents start with the variables `inherited`.
    """
    own = {
        "mpi": list(build or ()) if job.launcher == "mpi" else None,
        "thread_variables": ranks.thread_variables({**inherited, **job.variables}),
        "time_limit": job.time_limit,
        "shares_work": job.shares_work,
    }
    return ranks.description(job, folder, inputs) | {"gang": gang._asdict() | own}


def make_token(run_id: str) -> None:
    """The secret with which a run's agents know each other."""
    path = make_private_folder(run_id) / TOKEN_FILE
    if not path.exists():
        write_atomically(str(path), os.urandom(32).hex(), 0o600)
