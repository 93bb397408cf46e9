"""`-Dcluster` and `-DgpuRequired`: a job's roles, and what they need together."""

from __future__ import annotations

import json
import math
from collections.abc import Sequence
from typing import NamedTuple

from estimators.config.run_configuration import Resources
from estimators.errors import nearest_hint
from estimators.job import Role
from estimators.legacy.alibaba.command import Setting

ROLES = ("worker", "ps", "evaluator")
FIELDS = ("count", "cpu", "gpu", "memory")
EXAMPLE = """Write JSON such as '{"ps": {"count": 1}, "worker": {"count": 2, "gpu": 0}}'."""
MOST_TASKS = 256


class Group(NamedTuple):
    """The tasks of one role. `cpu` and `gpu` are in hundredths, `memory` in MB, and None was not given."""

    name: str
    tasks: int = 1
    cpu: int | None = None
    gpu: int | None = None
    memory: int | None = None


def read_cluster(setting: Setting) -> list[Group]:
    try:
        given = json.loads(setting.value)
    except (ValueError, RecursionError) as error:
        raise setting.error(f"is not valid JSON: {error}", EXAMPLE) from None
    if not isinstance(given, dict) or not all(isinstance(fields, dict) for fields in given.values()):
        raise setting.error("is not a mapping of roles", EXAMPLE)
    for name, fields in given.items():
        if name not in ROLES:
            raise setting.error(f"has the unknown role {name!r}", nearest_hint(name, ROLES))
        for key, value in fields.items():
            if key not in FIELDS:
                raise setting.error(f"has the unknown field {name}.{key}", nearest_hint(key, FIELDS))
            fields[key] = whole_number(setting._replace(label=f"-Dcluster's {name}.{key}", value=str(value)))
    groups = [Group(name, given[name].pop("count", 1), **given[name]) for name in ROLES if name in given]
    groups = [group for group in groups if group.tasks]
    if not groups or groups[0].name != "worker" or sum(group.tasks for group in groups) > MOST_TASKS:
        raise setting.error(f"needs a worker, and at most {MOST_TASKS} tasks", EXAMPLE)
    return groups


def whole_number(setting: Setting) -> int:
    if not (setting.value.isascii() and setting.value.isdigit() and len(setting.value) < 10):
        raise setting.error("is not a whole number", "Give 0 or more. A core or a GPU is 100.")
    return int(setting.value)


def resources_of(groups: Sequence[Group]) -> Resources:
    """The tasks share one node, so there is a limit only where every role gives one."""

    def total(field: str) -> int:
        return sum(group.tasks * (getattr(group, field) or 0) for group in groups)

    cores = math.ceil(total("cpu") / 100) if all(group.cpu for group in groups) else None
    memory = f"{total('memory')}m" if all(group.memory for group in groups) else None
    return Resources(cores, memory, math.ceil(total("gpu") / 100))


def roles_of(groups: Sequence[Group], script: Role) -> tuple[list[Role], dict[str, str]]:
    """The roles, of which only the workers must finish, and the templates that their arguments name."""
    ranks = iter(range(sum(group.tasks for group in groups)))
    hosts: dict[str, list[str]] = {"ps": [], "worker": []}
    for group in groups:
        own = [next(ranks) for _ in range(group.tasks)]
        hosts[group.name] = [f"${{HOST_{rank}}}:${{PORT_{rank}_0}}" for rank in own]
    flags = ["--job_name=${ESTIMATORS_ROLE}", "--task_index=${ESTIMATORS_ROLE_INDEX}"]
    flags += ["--ps_hosts=${ESTIMATORS_PS_HOSTS}", "--worker_hosts=${ESTIMATORS_WORKER_HOSTS}"]
    each = script._replace(arguments=[*flags, *script.arguments], ports=1)
    roles = [each._replace(name=group.name, replicas=group.tasks, counts=group.name == "worker") for group in groups]
    return roles, {f"ESTIMATORS_{name.upper()}_HOSTS": ",".join(hosts[name]) for name in ("ps", "worker")}
