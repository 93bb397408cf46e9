"""Cut a job down to what a terminal can hold: one rank, on this machine."""

from __future__ import annotations

import sys

from estimators.compute.gpus import visible_cards
from estimators.errors import UnsupportedError
from estimators.job import Job


def one_rank_here(job: Job, with_servers: bool) -> Job:
    """Say what changes. `with_servers` keeps the roles that only serve the others, such as parameter servers."""
    first = next(role for role in job.roles if role.counts)
    servers = [role for role in job.roles if with_servers and not role.counts]
    roles = [first._replace(replicas=1, retries=0, min_failed=1, min_succeeded=None), *servers]
    if not job.is_local:
        tell(f"The job's target is {job.target}. This is its environment on this machine.")
        job = job._replace(target="local", compute=None, preemptible=False, cores=None)
        if job.gpus != 0 and (cards := len(visible_cards())) < (job.gpus or 1):
            tell(f"This machine has {cards or 'no'} GPU{'' if cards == 1 else 's'} for it.")
            job = job._replace(gpus=cards)
    if with_servers and (asked := len(job.counted_ranks)) > 1:
        tell(f"The job has {asked} ranks. On a terminal it runs as one.")
    if job.container and (job.container.is_custom or sys.platform == "linux") and not _engine_shares_sockets():
        raise UnsupportedError(
            "A terminal reaches a container only where the Docker engine runs on this Linux machine.",
            "Run this on the engine's machine, or run the job outside Docker.",
        )
    return job._replace(roles=roles, node_count=1, max_restarts=0)


def tell(text: str) -> None:
    """Standard output is the job's."""
    print(text, file=sys.stderr, flush=True)


def _engine_shares_sockets() -> bool:
    from estimators.build import engine

    return sys.platform == "linux" and not engine.is_remote()
