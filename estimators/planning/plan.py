"""What a submission would do."""

from __future__ import annotations

import shlex
from collections.abc import Sequence
from typing import Any

from estimators.compute.target import Prepared, Request
from estimators.errors import counted
from estimators.job import Job, Role
from estimators.runs.source_scan import Source

COMMAND_WIDTH = 100
LAUNCHERS = {
    "single": "one process",
    "mpi": "MPI",
    "tensorflow": "TF_CONFIG",
    "torch": "torch.distributed",
    "tasks": "task roles",
}


class Plan:
    """Prints as environment, image, topology and commands. Angle brackets mark what is not known yet."""

    def __init__(self, job: Job, prepared: Prepared, request: Request, source: Source, warnings: Sequence[str]):
        self.job = job.without_secrets()
        self.prepared = prepared
        self.request = request
        self.source = source
        self.warnings = list(warnings)

    def to_dict(self) -> dict[str, Any]:
        job, prepared = self.job, self.prepared
        packages = job.packages._asdict() if job.packages else {}
        return {
            "source": {"directory": str(self.source.root), "files": len(self.source.files), "bytes": self.source.size},
            "environment": packages | {"python": prepared.python, "variables": self.request.launch["variables"]},
            "image": prepared.image,
            "data": [each.summary() for each in job.data],
            "topology": {
                "target": job.target,
                "launcher": job.launcher,
                "nodes": job.node_count,
                "ranks": job.world_size,
                "roles": [role._asdict() for role in job.roles],
            },
            "commands": [list(command) for command in (self.request.command, *self.request.others)],
            "files": {} if job.is_local else dict(self.request.files),
            "warnings": self.warnings,
        }

    def __repr__(self) -> str:
        job = self.job
        sections = {
            "Source": [f"{self.source.root}: {counted(len(self.source.files), 'file')}, {self.source.size:,} bytes"],
            "Environment": self._environment(),
            "Image": [self._image()],
            "Data": [_data_line(each.summary()) for each in job.data],
            "Topology": self._topology(),
            "Commands": self._commands(),
            **{name: text.splitlines() for name, text in self.request.files.items() if not job.is_local},
            "Warnings": self.warnings,
        }
        return "\n".join("\n  ".join([title, *lines]) for title, lines in sections.items() if lines)

    def _topology(self) -> list[str]:
        job = self.job
        size = f"{counted(job.node_count, 'node')}, {counted(job.world_size, 'rank')}"
        roles = [f"{role.replicas} x {role.name}: {_role_command(role)}" for role in job.roles]
        return [f"{job.target}: {size}, {LAUNCHERS[job.launcher]}", *roles]

    def _environment(self) -> list[str]:
        packages = self.job.packages
        lines = [f"user-managed: {self.prepared.python}"]
        if packages:
            pip = [text for text in packages.pip if not (packages.skip_horovod and text.startswith("horovod"))]
            solved = "<" in str(self.prepared.prefix)
            listed = {
                "entry": f"{packages.entry} (GPU)" if packages.entry and packages.gpu else packages.entry,
                "conda": ", ".join(packages.conda),
                "channels": ", ".join(packages.channels),
                "pip": ", ".join([*packages.pip_options, *pip]),
                "as of": packages.as_of,
                "lock": "<solved at the first submission>" if solved else "shipped or cached, with no solve",
                "prefix": self.prepared.prefix,
            }
            lines = [f"{name}: {text}" for name, text in listed.items() if text]
        templates = {name: text for name, text in self.request.launch["templates"].items() if not name.startswith("AZ")}
        secrets = {variable: f"<the secret {name}>" for variable, name in self.job.secrets.items()}
        variables = {**templates, **self.job.variables, **secrets, **self.job.inputs}
        return lines + [f"{name}={value}" for name, value in variables.items()]

    def _commands(self) -> list[str]:
        request = self.request
        lines = _wrapped([f"{name}={value}" for name, value in request.variables.items()], request.command)
        if request.others:
            lines.append(f"and the like for each other node, {len(request.others)} in all")
        return lines

    def _image(self) -> str:
        container = self.job.container
        if not self.prepared.image:
            return "none: it runs on the host"
        return self.prepared.image + (f", shm_size {container.shm_size}" if container else "")


def _data_line(data: dict[str, Any]) -> str:
    dataset = data["dataset"] or {}
    registered = f", version {dataset['version']} of {dataset['name']!r}" if dataset.get("version") else ""
    return f"{data['name']}: {', '.join(data['paths'])} ({data['mode']}{registered})"


def _role_command(role: Role) -> str:
    return role.shell_text or shlex.join(["python", str(role.script), *role.arguments])


def _wrapped(assignments: Sequence[str], command: Sequence[str]) -> list[str]:
    lines = [""]
    for word in map(shlex.quote, [*(["env", *assignments] if assignments else []), *command]):
        if lines[-1] and len(lines[-1]) + len(word) > COMMAND_WIDTH:
            lines[-1] += " \\"
            lines.append(" ")
        lines[-1] += f" {word}" if lines[-1] else word
    return lines
