"""The run as its client sees it."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from estimators.errors import RunFailedError, WorkspaceError, nearest_hint, warn
from estimators.job import Job
from estimators.runs import files, index
from estimators.runs import record as statuses
from estimators.runs.logs import LogFollower
from estimators.runs.record import CANCEL_FILE, FINAL, read_job, read_run, ticks, utc_text, warnings_of
from estimators.runs.submission import resubmit
from estimators.runs.supervision import current_record, supervisor_pid
from estimators.runtime import run as in_job

if TYPE_CHECKING:
    from estimators.runs.workspace import Experiment, Workspace

PathLike = str | os.PathLike[str]


class Run(in_job.Run):
    """A run in a workspace. All that it knows is in its folder, so any process can open it by id."""

    def __init__(self, experiment: Experiment, run_id: str, outputs: object = None, **kwargs: Any) -> None:
        super().__init__(experiment.workspace.store.run_folder(run_id))
        self._experiment = experiment
        self._heard: set[str] = set()

    @classmethod
    def started(cls, experiment: Experiment, run_id: str, heard: Iterable[str]) -> Run:
        """A run just submitted. Waiting does not repeat the warnings that its submission gave."""
        run = cls(experiment, run_id)
        run._heard.update(heard)
        return run

    @staticmethod
    def get(workspace: Workspace, run_id: str) -> Run:
        return workspace.get_run(run_id)

    @property
    def experiment(self) -> Experiment:
        return self._experiment

    @property
    def path(self) -> Path:
        """The run's folder."""
        return Path(self._folder.path)

    @property
    def status(self) -> str:
        return self.get_status()

    def get_status(self) -> str:
        return str(current_record(self._folder)["status"])

    def get_details(self) -> dict[str, Any]:
        record = current_record(self._folder)
        times = record["times"]
        details = {
            "runId": self.id,
            "experiment": record["experiment"],
            "driver": record["driver"],
            "target": record["target"],
            "status": record["status"],
            "createdTimeUtc": utc_text(times[statuses.QUEUED]),
            "startTimeUtc": utc_text(times.get(statuses.RUNNING)),
            "endTimeUtc": utc_text(next((times[status] for status in FINAL if status in times), None)),
            "sourceDirectory": record["source_directory"],
            "runDefinition": _definition(read_job(self._folder)),
            "ranIn": record.get("ran_in"),
            "tags": self.get_tags(),
            "logFiles": {name: str(path) for name, path in files.list_files(self._folder, ()).items() if "/" in name},
            "warnings": [{"message": message} for message in warnings_of(record)],
            "attempt": record["attempt"],
            "rerunOf": record.get("rerun_of"),
            "supervisor": {"pid": supervisor_pid(self._folder)},
            "folder": self._folder.path,
        }
        return details | ({"error": record["error"]} if record["error"] else {})

    def wait_for_completion(
        self, show_output: bool = False, wait_post_processing: bool = False, raise_on_error: bool = True
    ) -> dict[str, Any]:
        """Wait for a final status, by which time the outputs are in place, and return the details."""
        try:
            if show_output:
                print(f"Run {self.id}", flush=True)
            for text in self.stream_logs(follow=True) if show_output else self._wait():
                if text:
                    sys.stdout.write(text)
                    sys.stdout.flush()
        except KeyboardInterrupt:
            advice = f"`estimators logs -f {self.id}` follows it, and `estimators cancel {self.id}` stops it."
            print(f"\nThe run goes on. {advice}", file=sys.stderr)
            raise
        details = self.get_details()
        error = details.get("error", {}).get("message")
        if details["status"] == statuses.FAILED and raise_on_error:
            raise RunFailedError(f"Run {self.id} Failed. {error}")
        if show_output:
            print(f"Run {self.id} {details['status']}. {error or ''}".rstrip(), flush=True)
        return details

    def stream_logs(self, follow: bool = False, rank: int | None = None) -> Iterator[str]:
        """Yield the logs in pieces of whole lines; with `follow`, until the run ends."""
        world_size = read_job(self._folder).world_size
        if rank is not None and not 0 <= rank < world_size:
            raise WorkspaceError(f"Run {self.id} has no rank {rank}.", f"Its ranks are 0 to {world_size - 1}.")
        follower = LogFollower(self._folder.path, world_size, rank)
        for _ in self._wait() if follow else ():
            yield from follower.read(to_end=False)
        yield from follower.read(to_end=True)

    def cancel(self) -> None:
        """Send the ranks SIGTERM, and SIGKILL 20 s later, and wait for the final status."""
        if self.get_status() in FINAL:
            return
        try:
            Path(self._folder.file(CANCEL_FILE)).touch()
        except OSError as error:
            raise WorkspaceError(f"Cannot cancel {self.id}: {error.strerror}.", "Only its owner can.") from None
        for _ in self._wait():
            continue

    def rerun(self) -> Run:
        """Submit the same snapshot, lock and arguments again, whatever has become of the source."""
        return Run.started(self._experiment, *resubmit(self._folder, self._experiment.workspace.store))

    def get_file_names(self) -> list[str]:
        return list(self._files())

    def download_file(
        self, name: PathLike, output_file_path: PathLike | None = None, _validate_checksum: bool = False
    ) -> None:
        """Copy one file to a path, into an existing folder, or by default into the current folder."""
        available, wanted = self._files(), files.clean_name(name)
        if wanted not in available:
            raise self._no_such_file(wanted, available)
        destination = Path(output_file_path or ".")
        into_folder = destination.is_dir() or str(output_file_path).endswith("/")
        files.copy_out(available[wanted], destination / os.path.basename(wanted) if into_folder else destination)

    def download_files(
        self,
        prefix: PathLike | None = None,
        output_directory: PathLike | None = None,
        output_paths: Sequence[PathLike] | None = None,
        batch_size: int = 100,
        append_prefix: bool = True,
        timeout_seconds: float | None = None,
    ) -> list[Path]:
        """Copy the files whose names start with `prefix`, and return the copies' paths."""
        available, start = self._files(), files.clean_name(prefix or "")
        names = [name for name in available if files.is_under(name, start)]
        names = names or [name for name in available if name.startswith(start)]
        if not names and start not in (".", *read_job(self._folder).kept_folders):
            raise self._no_such_file(start, available)
        if output_paths is not None and len(output_paths) != len(names):
            raise WorkspaceError(
                f"output_paths has {len(output_paths)} paths for {len(names)} files.", "Give one each."
            )
        inner = names
        if not append_prefix:
            inner = [
                os.path.relpath(n, start if n.startswith(start + "/") else os.path.dirname(start) or ".") for n in names
            ]
        targets = [Path(output_directory or ".", path) for path in output_paths or inner]
        for name, target in zip(names, targets, strict=True):
            files.copy_out(available[name], target)
        return targets

    def get_all_logs(self, destination: PathLike | None = None) -> list[str]:
        return [str(path) for path in self.download_files("console", destination or f"{self.id}_logs")]

    def __repr__(self) -> str:
        return f"Run(experiment={self._experiment.name!r}, id={self.id!r}, status={read_run(self._folder)['status']!r})"

    def _append(self, entry: dict[str, Any]) -> None:
        super()._append(entry)
        if read_run(self._folder)["status"] in FINAL:
            index.invalidate(self._experiment.workspace.store, self.id)

    def _wait(self) -> Iterator[None]:
        for _ in ticks():
            record = current_record(self._folder)
            for message in warnings_of(record):
                if message not in self._heard:
                    self._heard.add(message)
                    warn(message)
            if record["status"] in FINAL:
                return
            yield

    def _files(self) -> dict[str, Path]:
        return files.list_files(self._folder, read_job(self._folder).kept_folders)

    def _no_such_file(self, name: str, available: Iterable[str]) -> WorkspaceError:
        hint = nearest_hint(name, available, f"`estimators show {self.id}` lists its files.")
        return WorkspaceError(f"Run {self.id} has no file {name!r}.", hint)


def _definition(job: Job) -> dict[str, Any]:
    """The job, under the names that SDK v1 gave its parts."""
    role = job.roles[0]
    return {
        "script": role.script,
        "arguments": [job.inputs.get(text[1:], text) if text[:1] == "$" else text for text in role.arguments],
        "command": role.shell_text or "",
        "target": job.target,
        "launcher": job.launcher,
        "nodeCount": job.node_count,
        "ranks": job.world_size,
        "maxRunDurationSeconds": job.time_limit,
        "environmentVariables": job.variables,
        "environment": job.packages._asdict() if job.packages else {"interpreter": job.interpreter},
    }
