"""The estimators' parameters, in groups that each know how they land in a run configuration."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from estimators.config.arguments import SCRIPT_PARAMETERS
from estimators.config.catalogue import Entry
from estimators.config.distributed import COMMUNICATOR, Gloo, Mpi, Nccl, ParameterServer, communicator_of
from estimators.config.environment import Environment
from estimators.config.run_configuration import RunConfiguration
from estimators.config.section import Section
from estimators.errors import ConfigurationError, DeprecatedParameterWarning, warn
from estimators.store import kinds

G = TypeVar("G", bound=tuple[Any, ...])
REPLACEMENTS = {
    "distributed_backend": "distributed_training",
    "custom_docker_base_image": "custom_docker_image",
    "conda_dependencies_file_path": "conda_dependencies_file",
    "pip_requirements_file_path": "pip_requirements_file",
}
SAME_IN_CONFIGURATION = (
    "inputs",
    "source_directory_data_store",
    "resume_from",
    "max_run_duration_seconds",
    "max_restarts",
    "resources",
    "outputs",
)
PACKAGE_PARAMETERS = (
    "conda_packages",
    "pip_packages",
    "conda_dependencies_file",
    "pip_requirements_file",
    "extras",
    "dependency_groups",
)
OVERRULED_BY_DEFINITION = (
    "use_gpu",
    "custom_docker_image",
    "image_registry_details",
    "user_managed",
    "environment_variables",
    "shm_size",
    *PACKAGE_PARAMETERS,
)
BACKENDS = kinds.one_of("mpi", "ps", "gloo", "nccl")


def group(cls: type[G], given: Mapping[str, Any]) -> G:
    return cls(**{name: given[name] for name in cls._fields if name in given})  # type: ignore[attr-defined]


def assign(section: Section, name: str, value: object, parameter: str | None = None) -> None:
    """Set a field unless the value is None. An error names the estimator's parameter."""
    if value is not None:
        setattr(section, name, section.fields()[name].kind.check(value, parameter or name))


def with_current_names(given: Mapping[str, Any]) -> dict[str, Any]:
    values = dict(given)
    for old, new in REPLACEMENTS.items():
        if values[old] is None:
            continue
        superseded = old.endswith("_path") and values[new] is not None
        advice = f"use {new}, which is given and wins" if superseded else f"use {new}"
        warn(f"{old} is deprecated: {advice}.", DeprecatedParameterWarning)
        if old == "custom_docker_base_image" and values[new] is not None:
            raise ConfigurationError(f"{old} cannot go with {new}.", f"Give {new} alone.")
        if old != "distributed_backend" and values[new] is None:
            values[new] = values[old]
    return values


class RunParameters(NamedTuple):
    entry_script: Any
    entry_module: Any
    script_params: Any
    compute_target: Any
    vm_size: Any
    vm_priority: Any
    inputs: Any
    source_directory_data_store: Any
    resume_from: Any
    max_run_duration_seconds: Any
    max_restarts: Any
    resources: Any
    outputs: Any

    def apply(self, configuration: RunConfiguration) -> None:
        assign(configuration, "script", self.entry_script, "entry_script")
        assign(configuration, "module", self.entry_module, "entry_module")
        assign(configuration, "target", self.compute_target, "compute_target")
        if self.script_params is not None:
            configuration.arguments = SCRIPT_PARAMETERS.check(self.script_params, "script_params")
        for name in ("vm_size", "vm_priority"):
            assign(configuration.amlcompute, name, getattr(self, name))
        for name in SAME_IN_CONFIGURATION:
            assign(configuration, name, getattr(self, name))


class Distribution(NamedTuple):
    node_count: Any
    process_count_per_node: Any
    distributed_backend: Any
    distributed_training: Any
    worker_count: Any = 1
    parameter_server_count: Any = 1

    @property
    def parameter(self) -> str:
        """The one that made the job a distributed one."""
        names = ("distributed_training", "distributed_backend", "process_count_per_node", "node_count")
        return next((name for name in names if getattr(self, name) not in (None, 1)), names[0])

    def apply(self, configuration: RunConfiguration) -> None:
        """An object's counts beat the count parameters."""
        configuration.node_count = self.node_count
        by_backend: dict[str, Any] = {
            "mpi": Mpi(self.process_count_per_node),
            "ps": ParameterServer(self.worker_count, self.parameter_server_count),
            "gloo": Gloo(),
            "nccl": Nccl(),
        }
        for distribution in (by_backend["mpi"], by_backend["ps"]):
            distribution.check()
        backend = BACKENDS.or_none().check(self.distributed_backend, "distributed_backend")
        chosen = self.distributed_training
        if chosen is None and (backend or self.node_count * self.process_count_per_node > 1):
            chosen = by_backend[backend or "mpi"]
        if chosen is not None:
            configuration.distribute(chosen, "distributed_training")
        if backend and COMMUNICATOR.convert(backend) != communicator_of(chosen):
            message = f"distributed_backend {backend!r} contradicts distributed_training."
            raise ConfigurationError(message, "Give distributed_training alone.")
        if self.node_count > 1:
            configuration.node_count = self.node_count
        self._apply_counts(configuration)

    def _apply_counts(self, configuration: RunConfiguration) -> None:
        communicator, per_node = configuration.communicator, self.process_count_per_node
        if communicator != "ParameterServer" and (self.worker_count, self.parameter_server_count) != (1, 1):
            raise ConfigurationError(
                "worker_count and parameter_server_count need a parameter-server job.",
                "Give distributed_training=ParameterServer(worker_count=..., parameter_server_count=...).",
            )
        if communicator in ("Gloo", "Nccl") and configuration.pytorch.process_count is None:
            configuration.mpi.process_count_per_node = per_node
        elif per_node not in (1, configuration.mpi.process_count_per_node):
            warn("process_count_per_node has no effect: the counts of distributed_training win.")
        if self.worker_count not in (1, configuration.tensorflow.worker_count):
            warn("worker_count has no effect: the counts of distributed_training win.")


class EnvironmentParameters(NamedTuple):
    environment_definition: Any
    use_docker: Any
    as_of: Any
    use_gpu: Any
    custom_docker_image: Any
    image_registry_details: Any
    user_managed: Any
    environment_variables: Any
    shm_size: Any
    conda_packages: Any
    pip_packages: Any
    conda_dependencies_file: Any
    pip_requirements_file: Any
    extras: Any
    dependency_groups: Any

    def apply(self, configuration: RunConfiguration, entry: Entry, source: Path) -> None:
        if self.environment_definition is not None:
            self._apply_definition(configuration)
            return
        python, docker = configuration.environment.python, configuration.environment.docker
        python.anchor(source)
        assign(configuration, "environment_variables", self.environment_variables)
        assign(configuration.docker, "use_docker", self.use_docker)
        assign(configuration.docker, "shm_size", self.shm_size)
        assign(docker, "base_image", self.custom_docker_image, "custom_docker_image")
        assign(docker, "base_image_registry", self.image_registry_details, "image_registry_details")
        assign(python, "user_managed_dependencies", self.user_managed, "user_managed")
        for name in ("use_gpu", "as_of", *PACKAGE_PARAMETERS):
            assign(python, name, getattr(self, name))
        if docker.base_image and not configuration.docker.use_docker:
            raise ConfigurationError("custom_docker_image cannot go with use_docker=False.", "Leave one of them out.")
        if python.user_managed_dependencies and (
            listed := [name for name in PACKAGE_PARAMETERS if getattr(self, name)]
        ):
            message = f"user_managed installs nothing, so it cannot go with {' or '.join(listed)}."
            raise ConfigurationError(message, "Install them in that environment yourself, or drop user_managed.")
        if not python.conda_dependencies_file:
            python.catalogue_entry = entry.reference
        if not python.user_managed_dependencies:
            python.resolve_dependencies(source)

    def _apply_definition(self, configuration: RunConfiguration) -> None:
        environment = kinds.instance_of(Environment).check(self.environment_definition, "environment_definition")
        overruled = [name for name in OVERRULED_BY_DEFINITION if getattr(self, name)]
        if environment.docker.enabled and not self.use_docker:
            overruled.append("use_docker")
        if overruled:
            warn(f"environment_definition takes precedence, so {', '.join(overruled)} has no effect.")
        if self.as_of is not None:
            import copy

            environment = copy.deepcopy(environment)
            environment.python.as_of = self.as_of
        configuration.environment = environment
        configuration.docker.shm_size = environment.docker.shm_size
        if environment.docker.enabled or not self.use_docker:
            configuration.docker.use_docker = environment.docker.enabled
