"""Bash that the remote targets share."""

from __future__ import annotations

import os
import shlex
from collections.abc import Iterable, Mapping, Sequence
from shlex import quote

from estimators.compute.target import Prepared
from estimators.launch import gang
from estimators.runtime.gang.folder import GangFolder

OTHER_PYTHON = ("PYTHONPATH", "PYTHONHOME", "VIRTUAL_ENV")
SEARCH_PATHS = ("PATH", "LD_LIBRARY_PATH")


def setup_lines(lines: Sequence[str]) -> list[str]:
    """The target's own lines. Each must succeed."""
    failure = "{{ echo {} >&2; exit 1; }}"
    return [f"{{ {line}\n}} || " + failure.format(quote(f"The set-up line failed: {line}")) for line in lines]


def agent_line(run: GangFolder, prepared: Prepared, variables: Mapping[str, str], leaders: Sequence[str]) -> str:
    """Run the agent of `$node`. What the set-up lines put on a path stays, behind ours."""
    own = dict(variables) | ({"PATH": os.path.dirname(prepared.python)} if "/" in prepared.python else {})
    words = ["env", *(f"-u {name}" for name in OTHER_PYTHON if prepared.prefix), 'LANG="${LANG:-C.UTF-8}"']
    for name, value in own.items():
        inherited = f'"${{{name}:+:${name}}}"' if name in SEARCH_PATHS else ""
        words.append(quote(f"{name}={value}") + inherited)
    return " ".join([*words, shlex.join(gang.command(prepared.python, run)), '"$node"', *map(quote, leaders)])


def awaiting_end(run: GangFolder) -> str:
    """Print a word as soon as the attempt has ended, or nothing after a second."""
    return f"for _ in {{1..25}}; do [ ! -e {quote(run.end)} ] || {{ echo ended; break; }}; sleep 0.04; done"


def removal(run: GangFolder, missed: Iterable[int]) -> str:
    """Remove the run's folder; or only its secrets, where it has the files of a `missed` node, which never came."""
    lines = [f"run={quote(run.path)}"]
    for node in missed:
        lines.append(f'[ ! -e {quote(run.node_work(node))}.restored ] || {{ rm -rf "$run/private"; return; }}')
    # The hosts that share a disk get in each other's way.
    lines.append('rm -rf "$run" 2>/dev/null || { sleep 1; chmod -fR u+rwX "$run" || true; rm -rf "$run"; }')
    return "\n".join(lines)
