"""The SSH target: each node is a host, with nothing installed and no disk shared."""

from __future__ import annotations

import os
import random
import shlex
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import count, islice
from shlex import quote
from typing import Any

from estimators.build.lock import Lock
from estimators.compute import local_prepare, processes, ssh_claims, ssh_docker, ssh_survey
from estimators.compute.nodes import container_name
from estimators.compute.remote import probe, trees
from estimators.compute.remote.attempt import State
from estimators.compute.remote.environment import send_environment
from estimators.compute.remote.openssh import SshShell
from estimators.compute.remote.scripts import agent_line, setup_lines
from estimators.compute.remote.shell import first_then_all, on_all, on_each
from estimators.compute.remote.target import RemoteTarget
from estimators.compute.target import Prepared, Request
from estimators.errors import BuildError, TargetError
from estimators.job import Job
from estimators.launch import gang
from estimators.store.records import read_record, write_record

HOSTS_FILE = "hosts.json"


class SshTarget(RemoteTarget):
    def unknown_site(self) -> dict[str, Any]:
        hosts = {name: {"addresses": [f"<{name}'s address>"]} for name in self.definition["hosts"]}
        return probe.folders_of(self.definition, "<home>") | {"hosts": hosts}

    def survey(self, job: Job, warnings: list[str]) -> tuple[Job, dict[str, Any]]:
        return ssh_survey.survey([self._shell(name) for name in self.definition["hosts"]], job, warnings)

    def report(self, site: Mapping[str, Any]) -> list[str]:
        return [
            f"{name}: {host['cores']} cores, {host['memory'] / 2**30:.0f} GiB, {len(host['cards'])} GPUs, "
            f"{'Docker' if host['docker'] else 'no Docker'}"
            for name, host in site["hosts"].items()
        ]

    def shells(self) -> Sequence[SshShell]:
        return [self._shell(name) for name in self._claimed()]

    def wait_for_turn(self, job: Job) -> Iterator[str]:
        for tries in count():
            held, reasons = self._claim_hosts(job)
            if len(held) == job.node_count:
                write_record(self.folder.file(HOSTS_FILE), {"hosts": held})
                return
            on_each(held, lambda name: ssh_claims.release(self._shell(name), self.folder.id))
            for _ in range(min(20, 2 + tries)):
                yield reasons[0]
                time.sleep(random.uniform(0, 0.2))

    def prepare(self, job: Job) -> Prepared:
        threading.Thread(target=self._keep_claims, daemon=True).start()
        prepared = self.prepare_here(job)
        if job.container:
            try:
                image = ssh_docker.find_image(self.shells(), job.container, self.settings)
                prepared = prepared._replace(image=image.name, image_id=image.id)
            except BuildError as error:
                warnings = [*prepared.warnings, f"Running on the hosts, without Docker. {error.message}"]
                probe.without_container(job, f"there is no image ({error.message})", warnings)
                prepared = prepared._replace(warnings=warnings)
        if not job.packages:
            return prepared
        lock = Lock.load(self.folder.lock)
        if job.container and job.container.installs_packages:
            return local_prepare.baked(prepared, job, lock, self.settings)
        return local_prepare.relocated(prepared, f"{self.site['cache']}/envs/{lock.key}", lock)

    def preview(self, job: Job) -> Prepared:
        if job.node_count > len(self.site["hosts"]):
            self.survey(job, [])  # It refuses before it logs in.
        return self.preview_at(job, f"{self.site['cache']}/envs/<the lock's key>")

    def request(self, job: Job, prepared: Prepared) -> Request:
        launch = self.describe(job, prepared, gang.Gang(job.cores))
        script = self._node_script(job, prepared, launch["variables"])
        first, *others = ([*shell.words(), *self._node_command(node)] for node, shell in enumerate(self.shells()))
        container = container_name(self.there) if prepared.image else None
        return Request(first, {}, {"node.sh": script}, launch, container, others=others)

    def send_software(self, job: Job, prepared: Prepared) -> None:
        if prepared.image:
            ssh_docker.send_image(self.shells(), prepared.image, str(prepared.image_id), self.folder.path)
        if job.packages and not prepared.baked:
            send_environment(self.shells(), self.folder, job.packages, str(prepared.prefix), None, self.settings)

    def launch(self, request: Request) -> None:
        shells, files = self.shells(), self.attempt_files(request)
        if self.folder.attempt > 1:
            self._bring_checkpoints()

        def start(node: int) -> None:
            pid, log = quote(self._pid_file(node)), quote(self.there.node_log(node))
            detached = f"setsid nohup {shlex.join(self._node_command(node))} >> {log} 2>&1 </dev/null &"
            after = f"if (set -C; : > {pid}) 2>/dev/null; then {detached} echo $! > {pid}; fi"
            trees.send(shells[node], self.there.path, files, after=after, once=f"sent{self.folder.mark}")

        first_then_all(range(len(shells)), start)

    def state(self) -> State:
        def look(node: int) -> str:
            pid, status = quote(self._pid_file(node)), quote(f"{self._pid_file(node)}.status")
            lives = f"grep -qs '{self._marked()}' /proc/$(cat {pid})/limits"
            return self.shells()[node].run(f"if {lives}; then echo lives; else cat {status} || echo killed; fi").strip()

        found = self.disks.each(look)
        ended = {node: said for node, said in found.items() if said != "lives"}
        failed_early = not os.path.exists(self.folder.started) and set(ended.values()) - {"0"}
        if len(ended) < self.job.node_count and not failed_early:
            return State()
        node = min(ended, key=lambda each: ended[each] == "0")
        how = "was killed, or its host restarted" if ended[node] == "killed" else f"exited with status {ended[node]}"
        return State(ended=f"The agent of node {node}, on {self.shells()[node].name}, {how}.")

    def kill(self) -> None:
        sweep = f"grep -ls '{self._marked()}' /proc/[0-9]*/limits | cut -d/ -f3 | xargs -r kill -9 2>/dev/null || true"

        def kill(node: int) -> None:
            remove = f"docker rm -fv {container_name(self.there)}-{node} >/dev/null 2>&1 || true\n"
            # A moment for the script to give back what root wrote.
            giving_back = f"timeout 20 tail -s 0.1 --pid=$(cat {quote(self._pid_file(node))}) -f /dev/null || true\n"
            container = self.job.container
            before = remove if container else ""
            if container and container.as_root:
                before += giving_back
            self.shells()[node].run(f"{before}{sweep}\n{sweep}")

        self.disks.each(kill)

    def leave(self) -> None:
        if os.path.exists(self.folder.file(HOSTS_FILE)):
            self.disks.each(lambda node: ssh_claims.release(self.shells()[node], self.folder.id))

    def _claim_hosts(self, job: Job) -> tuple[dict[str, list[str]], list[str]]:
        """The cards now held on each of the first hosts that have room, and why the others were passed over."""
        hosts, held, reasons = self.site["hosts"], dict[str, list[str]](), []
        untried = iter(hosts)
        while names := list(islice(untried, job.node_count - len(held))):
            results = on_each(names, lambda name: ssh_claims.claim(self._shell(name), hosts[name], job, self.folder.id))
            for name, result in zip(names, results, strict=True):
                if isinstance(result, TargetError):
                    reasons.append(f"a host: {result.message} {result.hint or ''}".rstrip())
                elif isinstance(result, str):
                    reasons.append(result)
                else:
                    held[name] = result
        return held, reasons

    def _shell(self, host: str) -> SshShell:
        return SshShell(host, self.definition["ssh_config"], self.job.target)

    def _claimed(self) -> dict[str, list[str]]:
        """Each node's host, and its cards."""
        if os.path.exists(self.folder.file(HOSTS_FILE)):
            return dict(read_record(self.folder.file(HOSTS_FILE))["hosts"])
        return {name: [] for name in list(self.site["hosts"])[: self.job.node_count]}

    def _keep_claims(self) -> None:
        while True:
            time.sleep(ssh_claims.TOUCH_SECONDS)
            with suppress(OSError):
                on_each(self.shells(), lambda shell: shell.run(ssh_claims.touching(self.folder.id)))

    def _bring_checkpoints(self) -> None:
        """The agents give node 0's kept folders to their own nodes, once those are on their disks."""
        kept = [f"work/{name}" for name in self.job.kept_folders]
        own = trees.own_listing(self.folder.path, kept)

        def send(shell: SshShell) -> None:
            there = trees.listing(shell, self.there.path, shlex.join(kept))
            changed = {
                name: self.folder.file(name) for name, entry in own.items() if not entry.is_like(there.get(name))
            }
            trees.send(shell, self.there.path, changed)

        on_all(self.shells()[1:] if kept else (), send)

    def _marked(self) -> str:
        return f"^Max file locks  *{processes.mark_of(self.there.path)} "

    def _pid_file(self, node: int) -> str:
        return self.there.file(f"node-{node}{self.folder.mark}.pid")

    def _node_command(self, node: int) -> list[str]:
        login = ["-l"] if self.definition["setup"] or self.job.interpreter else []
        cards = ",".join(list(self._claimed().values())[node]) if self.job.gpus != 0 else ""
        return ["bash", *login, self.there.file("node.sh"), str(node), cards]

    def _node_script(self, job: Job, prepared: Prepared, inputs: Mapping[str, str]) -> str:
        run, leaders = self.there, self.site["hosts"][next(iter(self._claimed()))]["addresses"]
        variables = prepared.launcher_variables(job, has_agents=True) | {"ESTIMATORS_PRIVATE": run.file("private")}
        agent = agent_line(run, prepared, variables, leaders)
        if prepared.image:
            written = {each.variable for each in job.data if each.writable}
            mounts = {inputs[name]: name in written for name in job.inputs} | {run.path: True}
            mounts |= {f"{self.site['cache']}/packs": False}
            mounts |= {prepared.prefix: False} if prepared.prefix and not prepared.baked else {}
            in_container = ssh_docker.run_lines(job, prepared, run, mounts, f"{self.site['cache']}/home")
            body = [f'set -- sh -c {quote("node=$1; exec " + agent)} agent "$node"', *in_container]
        else:
            cards = '[ -z "$cards" ] || export CUDA_VISIBLE_DEVICES=$cards'
            body = [cards, f"cd {quote(run.runtime)} && {agent}; status=$?"]
        claim = ssh_claims.claim_file(run.id)
        ending = 'echo $status > "$run/node-$node$(cat "$run/mark").pid.status"; kill $toucher'
        # A job that may start again keeps its claim, until that lapses.
        if not job.max_restarts:
            ending += f"; rm -f {claim}"
        lines = [
            f"run={quote(run.path)} node=$1 cards=$2 status=1; umask 022",
            f"ulimit -S -x {processes.mark_of(run.path)}  # Marks every process of the run.",
            f"while sleep {ssh_claims.TOUCH_SECONDS} && kill -0 $$; do touch -c {claim}; done 2>/dev/null & toucher=$!",
            f"trap {quote(ending)} EXIT",
            *setup_lines(self.definition["setup"]),
            *body,
        ]
        return "\n".join(lines) + "\n"
