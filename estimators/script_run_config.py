"""A folder of code and a run configuration: the thing that is planned and submitted."""

from __future__ import annotations

import copy
import os
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from estimators.config.docker import DockerConfiguration
from estimators.config.environment import Environment
from estimators.config.run_configuration import RunConfiguration
from estimators.errors import ConfigurationError
from estimators.store import archives, kinds

# Planning and submitting are imported when used, which keeps `from estimators import Chainer` quick.
if TYPE_CHECKING:
    from estimators.job import Job
    from estimators.planning.plan import Plan
    from estimators.runs.run import Run
    from estimators.runs.source_scan import Source
    from estimators.runs.submission import Submission
    from estimators.runs.workspace import Experiment, Workspace
    from estimators.store.settings import Settings


def _over_run_config(name: str) -> Any:
    """An attribute that reads through to `run_config` until it is set, so that two can share one."""

    def read(self: ScriptRunConfig) -> Any:
        return self._own.get(name, getattr(self.run_config, name))

    def write(self: ScriptRunConfig, value: Any) -> None:
        self._own.pop(name, None)
        if value is not None:
            self._own[name] = RunConfiguration.fields()[name].kind.check(value, name)
        elif self.run_config is self._made:  # What the constructor was given is there.
            vars(self.run_config).pop(name, None)

    return property(read, write)


class ScriptRunConfig:
    """Edits to it, to its `run_config` and to its environment count until `submit()`."""

    MAX_DURATION_SECONDS_DEFAULT = 2592000

    script = _over_run_config("script")
    module = _over_run_config("module")
    arguments = _over_run_config("arguments")
    command = _over_run_config("command")

    def __init__(
        self,
        source_directory: str | os.PathLike[str],
        script: str | None = None,
        arguments: Sequence[Any] | None = None,
        run_config: RunConfiguration | None = None,
        _telemetry_values: object = None,
        compute_target: object = None,
        environment: Environment | None = None,
        distributed_job_config: object = None,
        resume_from: object = None,
        max_run_duration_seconds: float | None = MAX_DURATION_SECONDS_DEFAULT,
        command: str | Sequence[str] | None = None,
        docker_runtime_config: DockerConfiguration | None = None,
        *,
        module: str | None = None,
    ) -> None:
        self.source_directory = source_directory
        self._constructed_in = Path.cwd()
        self._script_parameter = "script"
        self._own: dict[str, Any] = {}
        self._made: RunConfiguration | None = None
        changes: dict[str, tuple[str, object]] = {
            "compute_target": ("target", compute_target),
            "environment": ("environment", environment),
            "resume_from": ("resume_from", resume_from),
            "docker_runtime_config": ("docker", docker_runtime_config),
        }
        changes = {parameter: change for parameter, change in changes.items() if change[1] is not None}
        if run_config is None or max_run_duration_seconds != self.MAX_DURATION_SECONDS_DEFAULT:
            changes["max_run_duration_seconds"] = ("max_run_duration_seconds", max_run_duration_seconds)
        if run_config is None:
            self.run_config = self._made = RunConfiguration(script, arguments, command=command)
            self.run_config.module = module
        else:
            kinds.instance_of(RunConfiguration).check(run_config, "run_config")
            self.run_config = run_config.sharing_copy() if changes or distributed_job_config else run_config
            self.script, self.module, self.arguments, self.command = script, module, arguments, command
        for parameter, (name, value) in changes.items():
            setattr(self.run_config, name, RunConfiguration.fields()[name].kind.check(value, parameter))
        if distributed_job_config is not None:
            self.run_config.distribute(distributed_job_config, "distributed_job_config")

    @staticmethod
    def load(path: str | os.PathLike[str], source_directory: str | os.PathLike[str] | None = None) -> ScriptRunConfig:
        """Read a run configuration file, which also says where the source is."""
        run_config = RunConfiguration.load(path, source_directory=source_directory)
        return ScriptRunConfig(str(run_config.source_directory), run_config=run_config)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a file that `estimators submit` runs as this object would."""
        merged = self._merged()
        merged.source_directory = str(archives.origin(self._source()))
        merged.save(path)

    def plan(self) -> Plan:
        """Check everything that can be checked with no Docker, network or write. Print the result."""
        from estimators.compute import open_target
        from estimators.data.staging import previewed
        from estimators.planning.plan import Plan
        from estimators.runs.run_secrets import missing_secrets
        from estimators.runtime.records import RunFolder
        from estimators.store.folders import Store
        from estimators.store.settings import load_settings

        settings = load_settings()
        job, source, warnings = self._freeze(settings)
        warnings += missing_secrets(job, Store(settings.home))
        target = open_target(job, settings, RunFolder(os.path.join(settings.home, "runs", "<run id>")))
        prepared = target.preview(job)
        return Plan(job, prepared, target.request(previewed(job), prepared), source, warnings)

    def submit(
        self,
        experiment: Experiment | str | None = None,
        *,
        workspace: Workspace | None = None,
        tags: Mapping[str, Any] | None = None,
    ) -> Run:
        """Snapshot the source and return a run at once. It goes on whether or not this process does."""
        return self._submit(experiment, workspace, tags, parent=None)

    def _submit(
        self,
        experiment: Experiment | str | None,
        workspace: Workspace | None,
        tags: Mapping[str, Any] | None,
        parent: str | None,
    ) -> Run:
        from estimators.store.system import require_supported_system

        require_supported_system()

        from estimators.runs.standby import Standby

        with Standby() as supervisor:
            from estimators.planning.translation import data_items
            from estimators.runs.run import Run
            from estimators.runs.submission import submit

            experiment, submission, settings = self._submission(experiment, workspace, tags, parent)
            run = Run.started(experiment, *submit(submission, experiment.workspace.store, settings, supervisor))
        for item in data_items(self._merged()):
            item.given_to(run)
        return run

    def _submission(
        self,
        experiment: Experiment | str | None = None,
        workspace: Workspace | None = None,
        tags: Mapping[str, Any] | None = None,
        parent: str | None = None,
    ) -> tuple[Experiment, Submission, Settings]:
        from estimators.runs.snapshot import take_snapshot
        from estimators.runs.submission import Submission
        from estimators.store.settings import load_settings

        experiment = self._experiment(experiment, workspace)
        if tags is not None and not isinstance(tags, Mapping):
            raise ConfigurationError(f"tags cannot be {tags!r}.", "Give a dict such as {'model': 'mlp'}.")
        store = experiment.workspace.store
        settings = load_settings(store.path)
        job, source, warnings = self._freeze(settings)
        snapshot = partial(take_snapshot, source, store)
        origin = str(archives.origin(source.root))
        submission = Submission(job, experiment.name, origin, snapshot, tags or {}, warnings)
        return experiment, submission._replace(fields={"parent": parent}), settings

    def _source(self) -> Path:
        from estimators.planning.script import locate_source

        return locate_source(self.source_directory, self._constructed_in)

    def _merged(self) -> RunConfiguration:
        merged = copy.copy(kinds.instance_of(RunConfiguration).check(self.run_config, "run_config"))
        for name, value in self._own.items():
            setattr(merged, name, value)
        return merged

    def _freeze(self, settings: Settings) -> tuple[Job, Source, list[str]]:
        from estimators.planning.translation import to_job
        from estimators.runs.source_scan import Source
        from estimators.store.system import require_supported_system

        require_supported_system()
        source = Source(self._source(), settings.home, settings.cache)
        job, warnings = to_job(self._merged(), source, settings, self._script_parameter)
        return job, source, warnings

    def _experiment(self, experiment: Experiment | str | None, workspace: Workspace | None) -> Experiment:
        from estimators.runs.workspace import Experiment, Workspace

        if not isinstance(experiment, Experiment):
            if experiment is None:
                name = self._source().name or "default"
            else:
                name = kinds.TEXT.check(experiment, "experiment")
            return Experiment(Workspace() if workspace is None else workspace, name)
        if workspace is not None and getattr(workspace, "path", None) != experiment.workspace.path:
            raise ConfigurationError("workspace is not the experiment's.", "Leave it out, or name the experiment.")
        return experiment
