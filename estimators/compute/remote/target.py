"""The steps that every remote target takes. A subclass says how its job is checked, started, seen and killed."""

from __future__ import annotations

import json
import os
import shutil
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from shlex import quote
from typing import Any

from estimators.build import base_image
from estimators.compute import local_checks, local_prepare, processes
from estimators.compute.kept_folders import collect_folders
from estimators.compute.remote import scripts, trees
from estimators.compute.remote.attempt import Attempt, Disks, State
from estimators.compute.remote.copies import Copy, plan_copies, require_data_there
from estimators.compute.remote.environment import SCRATCH
from estimators.compute.remote.mirror import Mirror
from estimators.compute.remote.sending import send_copies, send_run, until_sent
from estimators.compute.remote.shell import LoginError, NoRoomError, Shell, UnreachableError, on_all
from estimators.compute.target import Prepared, Request, Sighting
from estimators.errors import TargetError, UnsupportedError, counted
from estimators.job import Job
from estimators.launch import gang
from estimators.runtime.gang.folder import GangFolder
from estimators.runtime.records import CLIENT, RunFolder, write_atomically
from estimators.store.records import read_record, write_record
from estimators.store.secrets import private_folder
from estimators.store.settings import Settings
from estimators.store.system import host_platform

SENT_FILE = "sent.json"
RECORDS_FOR_THE_JOB = ("manifest.json", "snapshot.json", "lock.json", f"ranks/{CLIENT}.journal")
PATIENCE_SECONDS = 30


class RemoteTarget(ABC):
    """`job.compute` is the target's definition, and `check` adds what it found there as `site`."""

    def __init__(self, job: Job, settings: Settings, folder: RunFolder) -> None:
        assert job.compute is not None
        self.job, self.settings, self.folder = job, settings, GangFolder(folder.path, folder.attempt)
        self.definition: Mapping[str, Any] = job.compute
        self.site: Mapping[str, Any] = job.compute.get("site") or self.unknown_site()
        self._told_to_stop = False

    @property
    def there(self) -> GangFolder:
        """The run's folder as its nodes see it."""
        return GangFolder(f"{self.site['work']}/{self.folder.id}", self.folder.attempt)

    @abstractmethod
    def unknown_site(self) -> dict[str, Any]:
        """The site as `plan()` shows it. It has the folders `work` and `cache`, at least."""

    @abstractmethod
    def survey(self, job: Job, warnings: list[str]) -> tuple[Job, dict[str, Any]]:
        """Log in, refuse what cannot run there, and return the job and the site. It sends nothing."""

    @abstractmethod
    def report(self, site: Mapping[str, Any]) -> list[str]:
        """The site, in lines for people."""

    @abstractmethod
    def shells(self) -> Sequence[Shell]:
        """One for each node, or one alone where the nodes share a disk."""

    @abstractmethod
    def launch(self, request: Request) -> None:
        """Start the attempt, once. Its files are there."""

    @abstractmethod
    def state(self) -> State: ...

    @abstractmethod
    def kill(self) -> None: ...

    @abstractmethod
    def send_software(self, job: Job, prepared: Prepared) -> None:
        """Send the environment or the image, unless it is there."""

    def leave(self) -> None:  # noqa: B027
        """Give up what the run held between its attempts."""

    def check(self, job: Job) -> tuple[Job, list[str]]:
        warnings = local_checks.check_packages(job.packages, self.settings) if job.packages else []
        job, site = self.survey(job, warnings)
        if (
            job.packages
            and (platform := site["platform"] or host_platform().replace("osx", "linux")) != host_platform()
        ):
            raise UnsupportedError(
                f"{job.target} is {platform}, and this machine, which builds the environment, is {host_platform()}.",
                f"Submit from a {platform} machine, such as a login node, or pass user_managed=True.",
            )
        return job._replace(compute={**self.definition, "site": site}), warnings

    def wait_for_turn(self, job: Job) -> Iterator[str]:
        return iter(())

    def prepare_here(self, job: Job) -> Prepared:
        """Build the environment on this machine, and check the script against it."""
        prepared = Prepared(self.site.get("python") or job.interpreter or "python", job.cores or 1)
        if not job.packages:
            return prepared
        prepared, _ = local_prepare.with_environment(prepared, job, self.folder, self.settings)
        return prepared._replace(warnings=[*prepared.warnings, *local_prepare.check_script(job, prepared, self.folder)])

    def preview_at(self, job: Job, prefix: str) -> Prepared:
        prepared = local_prepare.preview(job._replace(container=None, launcher="single"), self.settings)
        if job.container:
            prepared = prepared._replace(image=base_image.image_name(job.container, self.settings), image_id="<its id>")
        if not job.packages:
            return prepared._replace(python=job.interpreter or "python")
        mpi = prepared.mpi and prepared.mpi._replace(mpirun=f"{prefix}/bin/mpirun")
        return prepared._replace(prefix=prefix, python=f"{prefix}/bin/python", mpi=mpi)

    def describe(self, job: Job, prepared: Prepared, settings: gang.Gang) -> dict[str, Any]:
        """The job's `launch.json`."""
        inputs, _ = plan_copies(job, self.folder, self.there.path, self.site)
        settings = settings._replace(packs=f"{self.site['cache']}/packs", network=self.definition.get("network"))
        if job.shares_work:
            settings = settings._replace(work=self.there.work)
        return gang.description(job, self.folder, inputs, settings, prepared.mpi)

    def send(self, job: Job, prepared: Prepared, request: Request) -> None:
        _, copies = plan_copies(job, self.folder, self.there.path, self.site)
        write_record(self.folder.file(SENT_FILE), {"copies": copies})
        until_sent(lambda: self._send(job, prepared, request, copies), self.folder)

    def runtime_files(self) -> dict[str, str | bytes]:
        return {name: self.folder.file(name) for name in trees.own_listing(self.folder.path, ["runtime"])}

    def start(self, request: Request) -> None:
        """`poll` does the rest, so that a target which is out of reach just now is tried again."""
        gang.make_token(self.folder.id)

    def poll(self, request: Request) -> str | None:
        attempt, is_told = self._attempt, os.path.exists(self.folder.stop_request)
        if attempt.ending is not None:
            return attempt.ending
        try:
            if is_told and attempt.sighting.waits:
                self.kill()
                return "The job was stopped while it was waiting."
            if not os.path.exists(self.folder.launcher_pid):
                if is_told:
                    if self._may_have_started():
                        self.kill()
                    return "The job was stopped before it started."
                if attempt.is_held:
                    return None
                self._launch(request)
            if is_told and not self._told_to_stop:
                self.post(os.path.basename(self.folder.stop_request))
                self._told_to_stop = True
                attempt.hurry()
        except NoRoomError as error:
            attempt.hold(error.message)
            return None
        except UnreachableError as error:
            attempt.note(error)
            # Some of the nodes' hosts answer, so the fault is not this machine's.
            return f"The job could not start. {error.message}" if self._is_partly_reachable(error) else None
        attempt.look()
        return attempt.ending

    @property
    def sighting(self) -> Sighting:
        return self._attempt.sighting

    @property
    def patience(self) -> float:
        """A cancel waits for a lapsed login, since the job would otherwise go on unseen."""
        return float("inf") if isinstance(self._attempt.error, LoginError) else PATIENCE_SECONDS

    def post(self, name: str) -> None:
        script = f"touch {quote(self.there.file(name))}"
        if not self.disks.each(lambda disk: self.disks.shells[disk].run(script)):
            raise next(iter(self.disks.errors.values()))

    def stop(self, request: Request | None) -> None:
        processes.kill_marked(processes.mark_of(self.folder.path))
        with suppress(TargetError):  # `collect` says so.
            if request and self._may_have_started():
                self.kill()

    def collect(self, job: Job) -> list[str]:
        warnings = []
        shutil.rmtree(self.folder.file(SCRATCH), ignore_errors=True)
        if os.path.exists(self.folder.file(SENT_FILE)):
            warnings = self._fetch_and_remove()
        with suppress(TargetError):
            self.leave()
        collect_folders(self.folder, job.kept_folders, job.node_count)
        return warnings

    def _is_partly_reachable(self, error: UnreachableError) -> bool:
        if len(self.disks.shells) == 1 or isinstance(error, LoginError) or os.path.exists(self.folder.launcher_pid):
            return False
        return 0 < len(self.disks.each(lambda disk: self.disks.shells[disk].run(":"))) < len(self.disks.shells)

    def _fetch_and_remove(self) -> list[str]:
        disks, path = self.disks, self.there.path
        try:
            if self._attempt.ending is None and self._may_have_started():
                self._attempt.finish("")
        except (TargetError, OSError) as error:
            cause = error.message if isinstance(error, TargetError) else error
            return [f"The job may still be running, and its latest files are still in {path}. {cause}"]
        missed = set(self._attempt.missed)
        script = scripts.removal(self.there, missed)
        disks.each(lambda disk: disk in missed or disks.shells[disk].run(script, slow=True))
        left = [disks.shells[disk].name for disk in sorted(missed | disks.errors.keys())]
        return [f"{path} could not be removed from {', '.join(left)}, and may hold later files."] if left else []

    def _send(self, job: Job, prepared: Prepared, request: Request, copies: Sequence[Copy]) -> None:
        self.send_software(job, prepared)
        shells = self.shells()
        on_all(shells, lambda shell: require_data_there(shell, job, request.launch["variables"]))
        records = {name: self.folder.file(name) for name in RECORDS_FOR_THE_JOB}
        files = self.runtime_files() | {name: path for name, path in records.items() if os.path.exists(path)}
        files |= {name: text.encode() for name, text in request.files.items()}
        count = send_copies(shells, copies, self.settings.cache)
        count += send_run(shells, self.folder, self.there, f"{self.site['cache']}/packs", files)
        print(f"Sent {counted(count, 'changed file')} to {', '.join(shell.name for shell in shells)}", flush=True)

    def attempt_files(self, request: Request, with_private: bool = True) -> dict[str, str | Path | bytes]:
        """What each attempt sends before it starts."""
        launch = json.dumps({**request.launch, "attempt": self.folder.attempt})
        private = {f"private/{path.name}": path for path in private_folder(self.folder.id).iterdir() if path.is_file()}
        return {"launch.json": launch.encode(), "mark": self.folder.mark.encode(), **(private if with_private else {})}

    def _may_have_started(self) -> bool:
        """A launch's answer may have been lost, or its supervisor killed."""
        return os.path.exists(f"{self.folder.launcher_pid}.tried")

    def _launch(self, request: Request) -> None:
        Path(f"{self.folder.launcher_pid}.tried").touch()
        self.launch(request)
        if not os.path.exists(self.folder.launcher_pid):
            write_atomically(self.folder.launcher_pid, "")

    @cached_property
    def disks(self) -> Disks:
        return Disks(self.shells())

    @cached_property
    def _attempt(self) -> Attempt:
        mirror = Mirror(self.folder, self.there.path, self.job.kept_folders, self.disks.shells, self.job.node_count)
        copies = [Copy(*fields) for fields in read_record(self.folder.file(SENT_FILE))["copies"]]
        return Attempt(self.folder, self.there, self.disks, mirror, copies, self)
