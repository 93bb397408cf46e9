"""The run as its client sees it."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from estimators.compute.kept_folders import kept_path
from estimators.errors import ConfigurationError, RunFailedError, WorkspaceError, warn
from estimators.job import Job
from estimators.runs import files, interactive
from estimators.runs import record as statuses
from estimators.runs.details import describe
from estimators.runs.logs import LogFollower
from estimators.runs.ownership import owner_of, require_owner, share_run
from estimators.runs.record import CANCEL_FILE, FINAL, read_job, read_run, ticks, update_run, warnings_of
from estimators.runs.sdk_logs import sdk_logs
from estimators.runs.snapshot import SNAPSHOT_FILE, restore_snapshot
from estimators.runs.submission import resubmit
from estimators.runs.supervision import current_record, supervisor_pid
from estimators.runs.unkept import unkept_names
from estimators.runtime import run as in_job
from estimators.runtime.file_lists import joined, names_in
from estimators.runtime.run_files import RESERVED_NAMES
from estimators.runtime.values import no_effect
from estimators.store.records import read_record

if TYPE_CHECKING:
    from estimators.config.environment import Environment
    from estimators.runs.workspace import Experiment, Workspace

PathLike = str | os.PathLike[str]
R = TypeVar("R", bound="Run")


class Run(in_job.Run):
    """A run in a workspace. All that it knows is in its folder, so any process can open it by id."""

    def __init__(self, experiment: Experiment, run_id: str, outputs: object = None, **kwargs: Any) -> None:
        super().__init__(experiment.workspace.store.run_folder(run_id))
        self._experiment = experiment
        self._heard: set[str] = set()

    @classmethod
    def started(cls: type[R], experiment: Experiment, run_id: str, heard: Iterable[str]) -> R:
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
    def parent(self) -> Run | None:
        parent = read_run(self._folder).get("parent")
        return self._experiment.workspace.get_run(parent) if parent else None

    @property
    def type(self) -> str | None:
        return super().type if self._job else None

    @property
    def number(self) -> int:
        """Its place among the experiment's runs, from 1."""
        newest_first = [each.id for each in self._experiment.workspace.list_runs(self._experiment.name)]
        return len(newest_first) - newest_first.index(self.id)

    def get_portal_url(self) -> str:
        return self.path.as_uri()

    def get_status(self) -> str:
        return str(current_record(self._folder)["status"])

    def get_details(self) -> dict[str, Any]:
        return describe(current_record(self._folder), self._job) | {
            "tags": self.get_tags(),
            "properties": self.get_properties(),
            "logFiles": files.list_logs(self._folder) | self._sdk_logs(),
            "supervisor": {"pid": supervisor_pid(self._folder)},
            "folder": self._folder.path,
            "unkeptFiles": unkept_names(self._folder),
            "owner": owner_of(self._folder),
        }

    def get_details_with_logs(self) -> dict[str, Any]:
        """As `get_details`, with each log's text in place of its path."""
        details = self.get_details()
        logs = {name: Path(path).read_text("utf-8", "replace") for name, path in details["logFiles"].items()}
        return details | {"logFiles": logs}

    def get_environment(self) -> Environment:
        """The packages, image and variables that the job asked for. lock.json has what it got."""
        from estimators.runs.details import environment_of

        if not self._job:
            raise WorkspaceError(f"Run {self.id} was not submitted, so it has no environment.", "Ask a submitted run.")
        return environment_of(self._job, self.id, read_run(self._folder)["source_directory"])

    def wait_for_completion(
        self, show_output: bool = False, wait_post_processing: bool = False, raise_on_error: bool = True
    ) -> dict[str, Any]:
        """Wait for a final status, by which time the outputs are in place, and return the details."""
        if show_output:
            print(f"Run {self.id}", flush=True)
            self.print_logs(follow=True)
        with self._advising_on_interrupt():
            for _ in self._wait():
                continue
        details = self.get_details()
        error = details.get("error", {}).get("message")
        if details["status"] == statuses.FAILED and raise_on_error:
            raise RunFailedError(f"Run {self.id} Failed. {error}")
        if show_output:
            print(f"Run {self.id} {details['status']}. {error or ''}".rstrip(), flush=True)
        return details

    def print_logs(self, follow: bool = False, rank: int | None = None) -> None:
        with self._advising_on_interrupt():
            for text in self.stream_logs(follow, rank):
                print(text, end="", flush=True)

    def stream_logs(self, follow: bool = False, rank: int | None = None) -> Iterator[str]:
        """Yield the logs in pieces of whole lines; with `follow`, until the run ends."""
        world_size = self._job.world_size if self._job else 1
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
        require_owner(self._folder, "cancel")
        if read_run(self._folder)["driver"] == interactive.DRIVER:
            self._end(statuses.CANCELED, None)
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

    def child_run(self, name: str | None = None, run_id: str | None = None, outputs: Any = None) -> Run:
        return self._experiment._start(name, run_id, outputs, snapshot=None, parent=self.id)

    def submit_child(self, config: Any, tags: Mapping[str, Any] | None = None, **kwargs: Any) -> Run:
        """Submit an estimator or a ScriptRunConfig as a child of this run."""
        no_effect(**kwargs)
        submittable = getattr(config, "script_run_config", config)
        if not hasattr(submittable, "_submit"):
            raise ConfigurationError(f"config cannot be {config!r}.", "Give an estimator or a ScriptRunConfig.")
        return submittable._submit(self._experiment, None, tags, parent=self.id)  # type: ignore[no-any-return]

    def restore_snapshot(self, snapshot_id: str | None = None, path: PathLike | None = None) -> str:
        """Write the source that the run had as a zip file, into a folder, and return the file's path."""
        import shutil
        import tempfile

        no_effect(snapshot_id=snapshot_id)
        if not os.path.exists(self._folder.file(SNAPSHOT_FILE)):
            raise WorkspaceError(f"Run {self.id} has no snapshot.", "Ask its parent, or give a snapshot_directory.")
        with tempfile.TemporaryDirectory() as scratch:
            manifest = read_record(self._folder.file(SNAPSHOT_FILE))
            restore_snapshot(manifest, self._experiment.workspace.store, Path(scratch))
            return shutil.make_archive(os.path.abspath(os.path.join(path or ".", self.id)), "zip", scratch)

    def get_all_logs(self, destination: PathLike | None = None) -> Sequence[str]:
        if not files.list_logs(self._folder):
            return []
        prefix = "azureml-logs" if self._sdk_logs() else "console"
        return [str(path) for path in self.download_files(prefix, destination or f"{self.id}_logs")]

    def __repr__(self) -> str:
        return f"Run(experiment={self._experiment.name!r}, id={self.id!r}, status={read_run(self._folder)['status']!r})"

    @cached_property
    def _job(self) -> Job | None:
        return read_job(self._folder) if read_run(self._folder)["driver"] == "job" else None

    def _write(self, entry: str) -> None:
        try:
            self._journal.append_text(entry)
        except PermissionError:
            require_owner(self._folder, "change")
            raise
        if self._folder.path not in interactive.held and read_run(self._folder)["status"] in FINAL:
            from estimators.runs import index

            index.invalidate(self._experiment.workspace.store, self.id)

    def _end(self, status: str | None, error: dict[str, str] | None) -> None:
        from estimators.runs import index

        store = self._experiment.workspace.store
        if self.get_status() in FINAL:
            return
        require_owner(self._folder, "end")
        if read_run(self._folder)["driver"] == interactive.DRIVER:
            self._keep(self._live_outputs())
            if status:
                interactive.end(store, self._folder, status, error)
        elif status == statuses.FAILED:
            self.cancel()
            if (record := read_run(self._folder))["status"] == statuses.CANCELED:
                record["times"].pop(statuses.CANCELED)
                update_run(self._folder, record, status=status, error=error)
                index.refresh(store, self._folder)

    def _children(self) -> Sequence[Run]:
        from estimators.runs import index

        workspace = self._experiment.workspace
        return [workspace.get_run(each.id) for each in index.list_runs(workspace.store, parent=self.id)]

    def _staged(self) -> Any:
        hint = "In the client, get_details() lists them under inputDatasets and outputDatasets."
        raise WorkspaceError("Only the job itself has its inputs and outputs.", hint)

    def _get_outputs_datapath(self) -> Any:
        """For `resume_from`, which takes the run itself too."""
        from estimators.config.data import DataEntry

        return DataEntry(run=self.id)

    @contextmanager
    def _advising_on_interrupt(self) -> Iterator[None]:
        try:
            yield
        except KeyboardInterrupt:
            if read_run(self._folder)["status"] not in FINAL:
                advice = f"`estimators logs -f {self.id}` follows it, and `estimators cancel {self.id}` stops it."
                print(f"\nThe run goes on. {advice}", file=sys.stderr)
            raise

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

    def _kept_folders(self) -> Sequence[str]:
        return self._job.kept_folders if self._job else ("outputs",)

    def _kept_path(self, name: str) -> Path:
        return kept_path(self._folder, name)

    def _keep(self, uploads: Mapping[str, Any]) -> None:
        if not os.access(self._folder.ranks, os.W_OK):
            require_owner(self._folder, "change")
        super()._keep(uploads)
        if not self._job or read_run(self._folder)["status"] in FINAL:
            files.settle_uploads(self._folder)
        share_run(self._experiment.workspace.store, self._folder)

    def _files(self) -> dict[str, str]:
        return self._live_outputs() | files.list_files(self._folder, self._kept_folders()) | self._sdk_logs()

    def _sdk_logs(self) -> dict[str, str]:
        """Listed for a job that ran under the shim. Any run's can be downloaded."""
        return sdk_logs(self._folder, self._job.world_size) if self._job and "azureml" in self._job.shims else {}

    def _unlisted_files(self) -> dict[str, str]:
        return sdk_logs(self._folder, self._job.world_size, every_spelling=True) if self._job else {}

    def _live_outputs(self) -> dict[str, str]:
        """The files that an unfinished interactive run would keep if it ended now."""
        record = read_run(self._folder)
        folder = record.get("outputs") if record["status"] not in FINAL else None
        if not folder:
            return {}
        prefix = os.path.basename(folder) if os.path.basename(folder) not in RESERVED_NAMES else "outputs"
        return {joined(prefix, name): joined(folder, name) for name in names_in(folder)}

    @staticmethod
    def list(
        experiment: Experiment,
        type: str | None = None,
        tags: Any = None,
        properties: Any = None,
        status: str | None = None,
        include_children: bool = False,
        _rehydrate_runs: bool = True,
    ) -> Iterator[Run]:
        runs = experiment.get_runs(type, tags, properties, include_children)
        return (run for run in runs if run._matches(None, None, None, status))
