"""A script's arguments as names and values, so that runs can be listed and compared by them."""

from __future__ import annotations

import re
import shlex
from collections.abc import Sequence

from estimators.job import Job

OPTION = re.compile(r"--?[^\W\d][^\s=]*(=.*)?", re.S)


def parameters_of(job: Job | None) -> dict[str, str]:
    """With several roles that differ, each name starts with its role's."""
    if not job:
        return {}
    paths = {f"${name}": path for name, path in job.inputs.items()}
    paths |= {f"${each.variable}": each.places[0].url for each in job.data}
    roles = job.roles if len({tuple(role.arguments) for role in job.roles}) > 1 else job.roles[:1]
    parameters = {}
    for role in roles:
        prefix = f"{role.name} " if len(roles) > 1 else ""
        words = role.arguments[1:] if role.script == "-m" else role.arguments
        for name, value in options_in([paths.get(word, word) for word in words]).items():
            parameters[prefix + name] = value
    return parameters


def options_in(words: Sequence[str]) -> dict[str, str]:
    found: dict[str, list[str]] = {}
    name = "arguments"
    for word in words:
        if OPTION.fullmatch(word):
            name, equals, value = word.partition("=")
            found.setdefault(name, []).extend([value] if equals else [])
        else:
            found.setdefault(name, []).append(word)
    return {name: shlex.join(each) if each[1:] else "".join(each or ["yes"]) for name, each in found.items()}
