"""The local target: each node is a container on this machine, or a group of processes."""

from __future__ import annotations

import json
import os
import shutil
import signal
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from estimators.build import engine
from estimators.compute import local_checks, local_prepare, local_request, processes
from estimators.compute.in_place import is_own_wrapper, run_in_place
from estimators.compute.kept_folders import collect_folders
from estimators.compute.nodes import container_name, home_folder
from estimators.compute.target import Prepared, Request, Sighting
from estimators.job import Job
from estimators.runtime.records import RunFolder, write_atomically
from estimators.store.records import try_lock
from estimators.store.secrets import make_private_folder
from estimators.store.settings import Settings

ENGINE_PATIENCE_SECONDS = 20


class LocalTarget:
    patience = 0.0
    sighting = Sighting()

    def __init__(self, settings: Settings, folder: RunFolder) -> None:
        self._settings = settings
        self._folder = folder
        self._mark = processes.mark_of(folder.path)
        self._launchers: list[subprocess.Popen[bytes]] = []

    def check(self, job: Job) -> tuple[Job, list[str]]:
        return local_checks.check_job(job, self._settings)

    def wait_for_turn(self, job: Job) -> Iterator[str]:
        return iter(())  # The supervisor has joined this machine's queue.

    def prepare(self, job: Job) -> Prepared:
        return local_prepare.prepare(job, self._folder, self._settings)

    def preview(self, job: Job) -> Prepared:
        return local_prepare.preview(job, self._settings)

    def request(self, job: Job, prepared: Prepared) -> Request:
        return local_request.request(job, prepared, self._folder, self._settings)

    def send(self, job: Job, prepared: Prepared, request: Request) -> None:
        for node in () if job.shares_work else range(1, job.node_count):
            work = self._folder.node_work(node)
            shutil.rmtree(work, ignore_errors=True)
            shutil.copytree(self._folder.work, work, symlinks=True)

    def start(self, request: Request) -> None:
        folder = self._folder
        # The launcher's output is a locked file, so any later process can tell whether it lives.
        log = try_lock(folder.launcher_log)
        if log is None:
            return
        try:
            if not os.path.exists(folder.launcher_pid):
                launch = json.dumps({**request.launch, "attempt": folder.attempt})
                for name, text in {**request.files, "launch.json": launch}.items():
                    write_atomically(folder.file(name), text)
                os.makedirs(home_folder(self._settings), exist_ok=True)
                make_private_folder(folder.id)
                if request.others:
                    self._ready_other_nodes(request)
                self._launchers = [self._spawn(each, request, log) for each in (request.command, *request.others)]
        finally:
            os.close(log)

    def poll(self, request: Request) -> str | None:
        if request.others and (ending := self._agents_ending(request)):
            return ending
        if self._launcher_lives():
            return None
        code = self._launchers[0].wait() if self._launchers else None
        if request.container and code != 0 and (state := self._container_state(request.container)):
            if state["Running"]:
                time.sleep(0.5)  # Only the `docker` client died; asking the engine is slow.
                return None
            if state["OOMKilled"]:
                return "The container ran out of memory."
            return f"The container exited with status {state['ExitCode']}."
        return "The launcher is gone." if code is None else f"The launcher exited with status {code}."

    def post(self, name: str) -> None:
        Path(self._folder.file(name)).touch()

    def stop(self, request: Request | None) -> None:
        if request and request.container:
            self._remove_containers(request)
        elif self._launcher_lives() and self._launchers and not (request and request.others):
            # A moment for mpirun to remove its shared memory and session files.
            self._launchers[0].send_signal(signal.SIGTERM)
            with suppress(subprocess.TimeoutExpired):
                self._launchers[0].wait(1)
        processes.kill_marked(self._mark)
        for launcher in self._launchers:
            launcher.poll()

    def collect(self, job: Job) -> list[str]:
        collect_folders(self._folder, job.kept_folders, job.node_count)
        return []

    def _ready_other_nodes(self, request: Request) -> None:
        from estimators.launch.gang import make_token
        from estimators.runtime.gang.working_folder import copy_newer

        folder = self._folder
        make_token(folder.id)
        for node in range(1, 1 + len(request.others)) if folder.attempt > 1 else ():
            copy_newer(folder.work, folder.node_work(node), request.launch["kept_folders"])
        if request.network and not engine.docker("network", "ls", "--quiet", f"--filter=name=^{request.network}$"):
            engine.docker("network", "create", f"--label=estimators.run={folder.id}", request.network)

    def _agents_ending(self, request: Request) -> str | None:
        """A node that is cut off may live on for a while after the others have given it up."""
        from estimators.runtime.gang.folder import GangFolder

        folder = GangFolder(self._folder.path, self._folder.attempt)
        if ending := folder.ending():
            names = [container_name(folder, node) for node in ending["lost"] if request.container]
            starved = any((self._container_state(name) or {}).get("OOMKilled") for name in names)
            return str(ending["text"]) + (" Its container ran out of memory." if starved else "")
        for node, launcher in enumerate(self._launchers):
            if launcher.poll() and not os.path.exists(folder.started):
                return f"Node {node} could not start: its launcher exited with status {launcher.returncode}."
        return None

    def _remove_containers(self, request: Request) -> None:
        others = [container_name(self._folder, node + 1) for node in range(len(request.others))]
        # `docker run` may still be creating a container, so remove them until those clients end.
        deadline = time.monotonic() + ENGINE_PATIENCE_SECONDS
        while True:
            was_alive = self._launcher_lives()
            with suppress(engine.EngineError):
                engine.remove_containers(str(request.container), *others)
            if not was_alive or time.monotonic() > deadline:
                break
            time.sleep(0.05)
        for command in filter(None, (request.network and ["network", "rm", request.network], request.after[1:])):
            with suppress(engine.EngineError):
                engine.docker(*command)

    def _spawn(self, command: Sequence[str], request: Request, log: int) -> subprocess.Popen[bytes]:
        def in_child() -> None:
            processes.carry_mark(self._mark)
            Path(self._folder.launcher_pid).write_text(str(os.getpid()))
            if is_own_wrapper(command):
                run_in_place(command, environment)

        inherited = {name: value for name, value in os.environ.items() if not name.startswith(tuple(request.unset))}
        environment = inherited | dict(request.variables) | {processes.MARK_VARIABLE: str(self._mark)}
        return subprocess.Popen(
            command,
            env=environment,
            cwd=self._folder.runtime,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
            preexec_fn=in_child,
        )

    def _launcher_lives(self) -> bool:
        if not os.path.isdir(self._folder.console):
            return any(launcher.poll() is None for launcher in self._launchers)
        descriptor = try_lock(self._folder.launcher_log)
        if descriptor is not None:
            os.close(descriptor)
        return descriptor is None

    @staticmethod
    def _container_state(name: str) -> dict[str, object] | None:
        """An engine that is restarting may still have the container, so its silence is not yet the end."""
        deadline = time.monotonic() + ENGINE_PATIENCE_SECONDS
        while time.monotonic() < deadline:
            try:
                return (engine.inspect("container", name) or {}).get("State")
            except engine.EngineError:
                time.sleep(1)
        return None
