"""What a run was given, as flat names and values that can be listed or compared."""

from __future__ import annotations

import os
from typing import Any

from estimators.build.lock import Lock
from estimators.job import Job, Role
from estimators.runs.run import Run
from estimators.runs.snapshot import SNAPSHOT_FILE
from estimators.runs.wording import duration
from estimators.store.records import read_record


def setup(job: Job | None, record: dict[str, Any]) -> dict[str, str]:
    facts: dict[str, object] = {"target": record["target"]}
    if job:
        ran_in, commands = record.get("ran_in") or {}, {role.name: _program(role) for role in job.roles}
        facts |= commands if len(set(commands.values())) > 1 else {"program": commands[job.roles[0].name]}
        facts |= {
            "ranks": str(job.world_size) if job.launcher == "single" else f"{job.world_size}, by {job.launcher}",
            "nodes": job.node_count > 1 and job.node_count,
            "environment": (job.packages.entry or "own packages") if job.packages else "user-managed",
            "image": ran_in.get("image") or (job.container and job.container.image),
            "cores": job.cores,
            "memory": job.memory,
            "GPUs": "all" if job.gpus is None else job.gpus,
            "time limit": job.time_limit and duration(job.time_limit),
            "restarts": job.max_restarts and f"up to {job.max_restarts}",
        }
        facts |= {f"data {data['name']}": ", ".join(data["paths"]) for data in (each.summary() for each in job.data)}
        facts |= {f"${name}": value or "(empty)" for name, value in job.variables.items()}
        facts |= {f"${name}": f"the secret {secret}" for name, secret in job.secrets.items()}
    if git := record.get("git"):
        facts["commit"] = str(git["commit"])[:10] + (", with changes" if git["dirty"] else "")
    return {name: str(value) for name, value in facts.items() if value}


def _program(role: Role) -> str | None:
    return f"-m {role.arguments[0]}" if role.script == "-m" else role.shell_text or role.script


def packages(run: Run) -> dict[str, tuple[str, str, str]]:
    """Each locked package's version, build and origin."""
    if not os.path.exists(run._folder.lock):
        return {}
    lock = Lock.load(run._folder.lock)
    conda = {file.name: (file.version, file.parts[2], file.channel) for file in lock.conda}
    return dict(sorted((conda | {each.name: (each.version, each.source or "", "pip") for each in lock.pip}).items()))


def source_files(run: Run) -> dict[str, str]:
    """The sha256 of each file of the snapshot."""
    path = run._folder.file(SNAPSHOT_FILE)
    return {name: file["sha256"] for name, file in read_record(path)["files"].items()} if os.path.exists(path) else {}
