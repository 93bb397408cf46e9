"""An environment apart from any job, from whatever a person may name on the command line."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from estimators.config.catalogue import list_entries, load_entry
from estimators.config.conda_dependencies import CondaDependencies
from estimators.config.docker import DEFAULT_SHM_SIZE
from estimators.config.environment import Environment
from estimators.config.environment_records import Registered
from estimators.config.requirements import PROJECT_FILES
from estimators.config.run_configuration import RunConfiguration
from estimators.errors import ConfigurationError, nearest_hint, warn
from estimators.job import Container, Packages
from estimators.planning.script import locate_source
from estimators.planning.translation import to_job
from estimators.runs.source_scan import Source
from estimators.store.folders import HasStore
from estimators.store.keys import fold
from estimators.store.settings import Settings
from estimators.store.text_files import find_path
from estimators.store.yaml_files import read_mapping

# An environment that belongs to no job must serve one that uses Horovod.
ANY_JOB = "python -m horovod"


class Specification(NamedTuple):
    """`variables` are those that come with the packages, and none of a job's."""

    packages: Packages
    container: Container
    variables: Mapping[str, str]


def find_specification(what: str, gpu: bool, workspace: HasStore, settings: Settings) -> Specification:
    """`what` is a file or a folder, else a catalogue entry, else a registered environment as NAME or NAME:VERSION."""
    configuration = _configuration(what, workspace)
    python = configuration.environment.python
    python.use_gpu = python.use_gpu or gpu
    if python.user_managed_dependencies:
        raise ConfigurationError(f"{what} is user-managed, so it has no packages to lock.", "Name one that lists some.")
    source = locate_source(configuration.source_directory or ".", Path.cwd())
    # Only the environment is wanted, so what the job would read, run on or be given is left out.
    bare = RunConfiguration(configuration.script, command=configuration.command or None)
    bare.module = configuration.module
    is_job = bool(bare.script or bare.module or bare.command)
    if not is_job:
        bare.command = ANY_JOB
    for name in ("environment", "communicator", "mpi", "tensorflow", "pytorch", "node_count"):
        setattr(bare, name, getattr(configuration, name))
    bare.docker.use_docker, bare.environment.environment_variables = True, {}
    snapshot = Source(source, settings.home, settings.cache, scan=is_job or Path(what).name in PROJECT_FILES)
    job, warnings = to_job(bare, snapshot, settings, "script")
    for message in warnings:
        warn(message)
    assert job.packages is not None
    return Specification(job.packages, job.container or Container(DEFAULT_SHM_SIZE), job.variables)


def _configuration(what: str, workspace: HasStore) -> RunConfiguration:
    path, configuration = find_path(what, Path.cwd()), RunConfiguration()
    if path.is_file():
        return _from_file(path)
    registered = Registered(workspace).versions.newest()
    name, _, version = (what, "", "") if what in registered else what.rpartition(":")
    if what.lower() in list_entries():
        configuration.environment.python.catalogue_entry = load_entry(what).reference
    elif name in registered:
        configuration.environment = Environment.get(workspace, name, version or None)
    elif path.is_dir():
        configuration.environment = Environment.load_from_directory(path)
    else:
        hint = nearest_hint(what, [*list_entries(), *registered], "`estimators versions` lists the entries.")
        raise ConfigurationError(f"{what!r} is no file, catalogue entry or registered environment.", hint)
    return configuration


def _from_file(path: Path) -> RunConfiguration:
    if path.name in PROJECT_FILES:
        configuration = RunConfiguration()
        configuration.source_directory = str(path.parent)
        configuration.environment.python.pip_requirements_file = path.name
        return configuration
    if path.suffix.lower() in (".txt", ".in"):
        return RunConfiguration(
            conda_dependencies=Environment.from_pip_requirements(path.stem, path).python.conda_dependencies
        )
    keys = set(map(fold, read_mapping(path, "environment")))
    if "dependencies" in keys:
        return RunConfiguration(conda_dependencies=CondaDependencies.from_file(path, "conda file"))
    if "conda" not in keys:
        return RunConfiguration.load(path)
    configuration = RunConfiguration()
    configuration.environment.python.catalogue_entry = load_entry(str(path)).reference
    return configuration
