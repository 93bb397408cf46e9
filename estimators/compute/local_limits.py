"""Fit what a job asks for to this machine."""

from __future__ import annotations

import os

from estimators.job import Job
from estimators.runtime.system import usable_cores
from estimators.store.kinds import size_in_bytes


def capped(job: Job, warnings: list[str]) -> Job:
    if job.cores and job.cores > usable_cores():
        warnings.append(f"The job asks for {job.cores} cores, and this machine has {usable_cores()}: it gets those.")
        job = job._replace(cores=usable_cores())
    present = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") >> 20
    if job.memory and (asked := size_in_bytes(job.memory) >> 20) > present:
        warnings.append(f"The job asks for {asked:,} MiB of memory, and this machine has {present:,}: it gets that.")
        job = job._replace(memory=f"{present}m")
    return job
