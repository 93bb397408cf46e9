"""TF_CONFIG, for parameter-server and multi-worker jobs."""

from __future__ import annotations

import json
from collections.abc import Sequence

from estimators.job import Job


def templates(job: Job, addresses: Sequence[str]) -> dict[str, str]:
    """`addresses` has a host:port for each rank. The wrapper fills in each rank's task."""
    remaining = iter(addresses)
    cluster = {role.name: [next(remaining) for _ in range(role.replicas)] for role in job.roles}
    task = '{"type": "$ESTIMATORS_ROLE", "index": $ESTIMATORS_ROLE_INDEX}'
    return {"TF_CONFIG": f'{{"cluster": {json.dumps(cluster)}, "task": {task}, "environment": "cloud"}}'}
