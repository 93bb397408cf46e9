"""Log in to an SSH target's hosts, and find out which of them can run a job."""

from __future__ import annotations

import sys
from collections.abc import Mapping, Sequence
from typing import Any

from estimators.compute.remote import probe
from estimators.compute.remote.openssh import SshShell
from estimators.compute.remote.shell import on_each
from estimators.errors import TargetError, UnsupportedError, counted
from estimators.job import Job
from estimators.store.kinds import size_in_bytes

QUESTIONS = {
    "cores": "unset OMP_NUM_THREADS OMP_THREAD_LIMIT; nproc",  # nproc obeys them.
    "memory": "sed -n 's/MemTotal: *\\([0-9]*\\) kB/\\1/p' /proc/meminfo",
    "cards": "nvidia-smi --query-gpu=index --format=csv,noheader | grep -x '[0-9]*'",
    "docker": "timeout 20 docker version --format '{{.Server.Version}}' >/dev/null && echo ok",
    "addresses": 'set -- $SSH_CONNECTION; echo "$3" $(hostname -I) $(uname -n)',
}


def survey(shells: Sequence[SshShell], job: Job, warnings: list[str]) -> tuple[Job, dict[str, Any]]:
    """A host that is out of reach is left out, as long as enough are left."""
    if job.node_count > len(shells):
        message = f"node_count is {job.node_count}, and {job.target} has {counted(len(shells), 'host')}."
        raise UnsupportedError(message, "Add hosts, or raise process_count_per_node instead.")
    definition, answers, failures = job.compute or {}, {}, []
    # One at a time where a person may be asked for a password.
    groups = [[shell] for shell in shells] if sys.stdin and sys.stdin.isatty() else [list(shells)]
    for group in groups:
        for shell, result in zip(group, on_each(group, lambda shell: _ask(shell, job)), strict=True):
            if isinstance(result, TargetError):
                failures.append(result)
            else:
                answers[shell.name] = result
    if len(answers) < job.node_count:
        raise failures[0]
    warnings += [f"The job does without a host. {failure.message}" for failure in failures]
    hosts = _fitting({name: _host(each) for name, each in answers.items()}, job, warnings)
    job = _with_or_without_docker(job, hosts, warnings)
    for shell in (shell for shell in shells if shell.name in hosts and not job.container):
        probe.require_python(shell, job, answers[shell.name])
    sites = {name: probe.site_of(definition, answers[name]) for name in hosts}
    first = next(iter(sites))
    alike = ["work", "cache", "platform"] if job.container else ["work", "cache", "platform", "python"]
    for name, site in sites.items():
        for key in alike:
            if site[key] != sites[first][key]:
                message = f"The hosts differ in their {key}: {sites[first][key]} on {first}, and {site[key]} on {name}."
                raise UnsupportedError(message, "Use hosts of one kind, and absolute paths that they all have.")
    return job, sites[first] | {"hosts": hosts} | ({"python": None} if job.container else {})


def _ask(shell: SshShell, job: Job) -> dict[str, str]:
    shell.log_in()
    return probe.ask(shell, job, QUESTIONS, login=bool(job.interpreter))


def _host(answers: Mapping[str, str]) -> dict[str, Any]:
    # Loopback is tried last: it is right only where the nodes are one machine.
    words = [word for word in dict.fromkeys(answers["addresses"].split()) if ":" not in word]
    return {
        "cores": int(answers["cores"]),
        "memory": int(answers["memory"] or 0) << 10,
        "cards": answers["cards"].split(),
        "docker": bool(answers["docker"]),
        "addresses": sorted(words, key=lambda word: word.startswith("127.")),
    }


def _fitting(hosts: dict[str, Any], job: Job, warnings: list[str]) -> dict[str, Any]:
    wanted = 1 if job.gpus is None else job.gpus
    fitting = {name: host for name, host in hosts.items() if len(host["cards"]) >= wanted}
    if len(fitting) < job.node_count:
        lacking = next(name for name in hosts if name not in fitting)
        message = f"The job needs {counted(wanted, 'GPU')} on each node, and {lacking} has fewer."
        raise UnsupportedError(message, "Check `nvidia-smi` there, or pass --cpu.")
    for name, host in fitting.items():
        if job.cores and job.cores > host["cores"]:
            warnings.append(f"The job asks for {job.cores} cores, and {name} has {host['cores']}: it gets those.")
        if job.memory and size_in_bytes(job.memory) > host["memory"] > 0:
            warnings.append(f"The job asks for {job.memory} of memory, and {name} has less.")
    return fitting


def _with_or_without_docker(job: Job, hosts: Mapping[str, Any], warnings: list[str]) -> Job:
    lacking = next((name for name, host in hosts.items() if not host["docker"]), None)
    if job.container and lacking:
        job = probe.without_container(job, f"{lacking} has no Docker that you may use", warnings)
    if job.memory and not job.container:
        warnings.append("resources.memory has no effect outside a container.")
    return job
