"""Check a target as a submission would, with a job that needs nothing but the target's machines."""

from __future__ import annotations

import os

from estimators.compute import open_target
from estimators.compute.remote.target import RemoteTarget
from estimators.config.targets import ComputeTarget
from estimators.job import Job, Packages, Role
from estimators.runtime.records import RunFolder
from estimators.runtime.system import usable_cores
from estimators.store.settings import load_settings


def check_target(definition: ComputeTarget) -> list[str]:
    """Return what was found. Raises for any host that could not take the job."""
    settings, fields = load_settings(), definition.to_dict()
    nodes = len(fields.get("hosts", "1"))
    job = Job([Role("worker", nodes)], target=definition.name, node_count=nodes, packages=Packages([]), compute=fields)
    target = open_target(job, settings, RunFolder(os.path.join(settings.home, "runs", "check")))
    if not isinstance(target, RemoteTarget):
        return [f"this machine has {usable_cores()} cores; `estimators doctor` checks the rest"]
    return target.report(target.survey(job, [])[1])
