"""Check a run configuration as a whole and freeze it into a job. This only reads."""

from __future__ import annotations

import re
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from estimators.config.arguments import CommandWithData
from estimators.config.data import DataItem
from estimators.config.run_configuration import RunConfiguration
from estimators.errors import ConfigurationError, UnsupportedError
from estimators.job import Job, Role
from estimators.planning.arguments import arguments_of, mount_warnings, with_resume_argument
from estimators.planning.environment import container_of, packages_of
from estimators.planning.module import locate_module, require_module_name
from estimators.planning.placement import place
from estimators.planning.script import check_syntax, locate_script
from estimators.planning.sdk_defaults import with_sdk_defaults
from estimators.planning.secrets import split_secrets
from estimators.planning.tpu import with_tpu
from estimators.runs.source_scan import Source
from estimators.store.kinds import scalar_text
from estimators.store.settings import Settings

if TYPE_CHECKING:
    from estimators.planning.data import Bindings

DATA_FIELDS = ("inputs", "data_references", "data", "output_data", "source_directory_data_store", "resume_from")
LAUNCHERS = {"None": "single", "Mpi": "mpi", "ParameterServer": "tensorflow", "Gloo": "torch", "Nccl": "torch"}


class Translation(NamedTuple):
    job: Job
    warnings: list[str]


def to_job(configuration: RunConfiguration, snapshot: Source, settings: Settings, script_parameter: str) -> Translation:
    source = snapshot.root
    configuration.check()
    _refuse_unsupported(configuration)
    warnings = [*_without_effect(configuration), *snapshot.warnings]
    configuration = with_sdk_defaults(configuration, snapshot, settings, warnings)
    python = configuration.environment.python
    container = container_of(configuration, source, warnings)
    data = _bindings(configuration, settings, container is not None, warnings)
    arguments, inputs = arguments_of(configuration.arguments, snapshot, container is not None, data, warnings)
    role = _role(configuration, source, arguments, script_parameter)
    if role.script and not configuration.module:
        snapshot.require(role.script, script_parameter)
    role = _with_data(role, configuration, data) if data else role
    warnings += _unbound_references(role, data)
    warnings += mount_warnings([*inputs.values(), *(data.local_paths() if data else ())], snapshot, bool(container))
    node_count = max(configuration.node_count, configuration.mpi.node_count, configuration.pytorch.node_count)
    communicator = _communicator(configuration, node_count)

    placement = place(configuration, settings, warnings)
    packages, variables, own = packages_of(configuration, snapshot, role, communicator, placement.gpus != 0, warnings)
    script = role.script
    if configuration.module:
        script, own = locate_module(configuration.module, snapshot, own, script_parameter.replace("script", "module"))
    packages = packages and packages._replace(as_of=packages.as_of or settings.as_of)
    given = configuration.environment.environment_variables | configuration.environment_variables
    variables, secrets = split_secrets({**variables, **given}, warnings)
    packages = data.with_readers(packages) if data and packages else packages
    checks = [name for name in configuration.checks.fields() if getattr(configuration.checks, name)]
    if script and script.endswith(".py") and checks:
        warnings += check_syntax(source, script, packages, checks)
    history = configuration.history
    kept = ["outputs", *history.directories_to_watch, *configuration.outputs] if history.output_collection else []
    job = Job(
        roles=_roles(configuration, communicator, node_count, role),
        launcher=LAUNCHERS[communicator],
        node_count=node_count,
        packages=packages,
        interpreter=python.interpreter_path if packages is None else None,
        container=container,
        variables=variables,
        secrets=secrets,
        inputs=inputs,
        kept_folders=list(dict.fromkeys(kept)),
        time_limit=configuration.max_run_duration_seconds,
        max_restarts=configuration.max_restarts,
        checks=checks,
        data=list(data.all.values()) if data else [],
        source_store=data.source_store if data else None,
        shims=[*filter(None, settings.shims.split(","))],
        own_packages=own,
        **placement._asdict(),
    )
    return Translation(with_tpu(job, configuration.tpu, warnings), warnings)


def data_items(configuration: RunConfiguration) -> list[Any]:
    """The data objects among the arguments, the command and the inputs."""
    named = [*configuration.inputs, *configuration.data.values(), *configuration.output_data.values()]
    given = [*configuration.arguments, *getattr(configuration.command, "parts", ()), *named]
    return [item for item in given if isinstance(item, DataItem)]


def _bindings(
    configuration: RunConfiguration, settings: Settings, in_container: bool, warnings: list[str]
) -> Bindings | None:
    """None for a job with no data, which then does not pay for loading that layer."""
    if not data_items(configuration) and not any(getattr(configuration, name) for name in DATA_FIELDS):
        return None
    from estimators.planning.data import Bindings

    return Bindings(configuration, settings, in_container, warnings)


def _with_data(role: Role, configuration: RunConfiguration, data: Bindings) -> Role:
    if isinstance(configuration.command, CommandWithData):
        parts = configuration.command.parts
        words = (f'"${data.add(part)}"' if isinstance(part, DataItem) else scalar_text(part) for part in parts)
        role = role._replace(shell_text=" ".join(words))
    if configuration.resume_from is None:
        return role
    if any(word.split("=")[0] == "--resume-from" for word in [*role.arguments, *(role.shell_text or "").split()]):
        raise ConfigurationError("resume_from cannot go with a --resume-from argument.", "Leave one of them out.")
    data.resume_from(configuration.resume_from)
    return with_resume_argument(role)


def _unbound_references(role: Role, data: Bindings | None) -> list[str]:
    """`str(reference)` is only a variable's name, and brings no data."""
    named = re.findall(r"\$(AZUREML_DATAREFERENCE_\w+)", " ".join([*role.arguments, role.shell_text or ""]))
    missing = (name for name in dict.fromkeys(named) if not data or name not in data.all)
    return [f"${name} names no data of this job. Pass the reference itself, or add it to `inputs`." for name in missing]


def _refuse_unsupported(configuration: RunConfiguration) -> None:
    if configuration.framework in ("PySpark", "R"):
        raise UnsupportedError(f"framework {configuration.framework} is not supported.", "Run a Python script.")


def _without_effect(configuration: RunConfiguration) -> list[str]:
    found = {
        "snapshot_project has no effect: every job has a snapshot.": not configuration.history.snapshot_project,
        "outputs has no effect while output_collection is off.": (
            configuration.outputs and not configuration.history.output_collection
        ),
        "process_count_per_node has no effect in a TF_CONFIG job: set worker_count.": (
            configuration.communicator == "ParameterServer" and configuration.mpi.process_count_per_node > 1
        ),
    }
    return [message for message, applies in found.items() if applies]


def _role(configuration: RunConfiguration, source: Path, arguments: list[str], script_parameter: str) -> Role:
    if configuration.module:
        parameter = script_parameter.replace("script", "module")
        if configuration.script or configuration.command:
            other = script_parameter if configuration.script else "command"
            raise ConfigurationError(f"{parameter} cannot go with {other}.", "Give one of them.")
        require_module_name(configuration.module, parameter)
        return Role("worker", 1, "-m", [configuration.module, *arguments])
    if not configuration.command:
        return Role("worker", 1, locate_script(configuration.script, source, script_parameter), arguments)
    if configuration.script or arguments:
        raise ConfigurationError("command cannot go with script or arguments.", "Put the whole line in command.")
    return Role("worker", 1, shell_text=configuration.command)


def _communicator(configuration: RunConfiguration, node_count: int) -> str:
    """A count above 1 with no communicator means the one that the count belongs to."""
    if configuration.communicator != "None":
        return configuration.communicator
    if configuration.tensorflow.worker_count > 1:
        return "ParameterServer"
    if (configuration.pytorch.process_count or 1) > 1:
        return configuration.pytorch.communication_backend.title()
    return "Mpi" if node_count * configuration.mpi.process_count_per_node > 1 else "None"


def _roles(configuration: RunConfiguration, communicator: str, node_count: int, role: Role) -> list[Role]:
    if communicator == "ParameterServer":
        servers = configuration.tensorflow.parameter_server_count
        workers = role._replace(replicas=configuration.tensorflow.worker_count)
        return [workers, role._replace(name="ps", replicas=servers, counts=False)] if servers else [workers]
    replicas = node_count * configuration.mpi.process_count_per_node
    if communicator in ("Gloo", "Nccl"):
        replicas = configuration.pytorch.process_count or replicas
        if replicas % node_count:
            message = f"process_count {replicas} cannot be shared evenly between {node_count} nodes."
            raise ConfigurationError(message, "Give a multiple of node_count.")
    return [role._replace(replicas=replicas)]
