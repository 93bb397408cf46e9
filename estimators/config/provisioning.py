"""SDK v1's ways to create and inspect a cluster. Nothing is provisioned: a new name means this machine."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from estimators.errors import ConfigurationError, warn
from estimators.runtime.sdk_names import LOCAL
from estimators.store import target_records
from estimators.store.folders import HasStore
from estimators.store.target_records import UnknownTargetError

if TYPE_CHECKING:
    from estimators.config.targets import ComputeTarget

SUCCEEDED = "Succeeded"


class ScaleSettings(NamedTuple):
    minimum_node_count: int
    maximum_node_count: int
    idle_seconds_before_scaledown: int


class ComputeStatus(NamedTuple):
    vm_size: str | None
    vm_priority: str
    scale_settings: ScaleSettings
    current_node_count: int
    target_node_count: int
    provisioning_state: str = SUCCEEDED
    allocation_state: str = "Steady"
    state: str = "Running"
    errors: None = None

    def serialize(self) -> dict[str, Any]:
        least, most, idle = self.scale_settings
        return {
            "provisioningState": self.provisioning_state,
            "allocationState": self.allocation_state,
            "currentNodeCount": self.current_node_count,
            "targetNodeCount": self.target_node_count,
            "scaleSettings": {"minNodeCount": least, "maxNodeCount": most, "nodeIdleTimeBeforeScaleDown": f"PT{idle}S"},
            "vmSize": self.vm_size,
            "vmPriority": self.vm_priority,
            "errors": self.errors,
        }


class Provisioning:
    """The part of `ComputeTarget` that only SDK v1's programs use."""

    KIND: ClassVar[str]
    name: Any
    provisioning_state, provisioning_errors = SUCCEEDED, None
    location = cluster_location = LOCAL
    _workspace: Any = None

    @staticmethod
    def create(workspace: HasStore, name: str, provisioning_configuration: Any) -> ComputeTarget:
        """A target that has the name already stays as it is."""
        if not hasattr(provisioning_configuration, "to_target"):
            hint = "Give AmlCompute.provisioning_configuration(...) or RemoteCompute.attach_configuration(...)."
            raise ConfigurationError(
                f"The configuration cannot be a {type(provisioning_configuration).__name__}.", hint
            )
        if str(name).lower() != "local" and name not in target_records.names(workspace.store):
            provisioning_configuration.to_target(workspace, name).register(workspace)
        return find(workspace, name)

    @staticmethod
    def attach(workspace: HasStore, name: str, attach_configuration: Any) -> ComputeTarget:
        return Provisioning.create(workspace, name, attach_configuration)

    @property
    def workspace(self) -> Any:
        return self._workspace

    @property
    def type(self) -> str:
        return "VirtualMachine" if self.KIND == "ssh" else "AmlCompute"

    @property
    def status(self) -> ComputeStatus:
        return self.get_status()

    @property
    def scale_settings(self) -> ScaleSettings:
        return self.get_status().scale_settings

    @property
    def vm_priority(self) -> str:
        return self.get_status().vm_priority

    @property
    def id(self) -> str:
        return str(self.name)

    def wait_for_completion(
        self,
        show_output: bool = False,
        min_node_count: int | None = None,
        timeout_in_minutes: float = 25,
        is_delete_operation: bool = False,
    ) -> None:
        """Return at once: there is nothing to wait for."""
        if show_output and not is_delete_operation:
            print(f"{SUCCEEDED}: {self.name} is {'this machine' if self.KIND == 'local' else f'a {self.KIND} target'}.")

    def get_status(self) -> ComputeStatus:
        """It repeats what the program asked for. Only the count of nodes is real."""
        asked, nodes = getattr(self, "asked_for", {}), len(self.list_nodes())
        scale = (asked.get("min_nodes", 0), asked.get("max_nodes", nodes), asked.get("idle_seconds", 1800))
        size = asked.get("vm_size") or getattr(self, "vm_size", None)
        return ComputeStatus(size, asked.get("vm_priority", "dedicated"), ScaleSettings(*map(int, scale)), nodes, nodes)

    def list_nodes(self) -> list[dict[str, Any]]:
        """A scheduler's nodes are not listed."""
        hosts = ["localhost"] if self.KIND == "local" else getattr(self, "hosts", [])
        return [{"nodeId": host, "privateIpAddress": host.rpartition("@")[2]} for host in hosts]

    def get_active_runs(
        self, type: str | None = None, tags: Any = None, properties: Any = None, status: str | None = None
    ) -> Iterator[Any]:
        for run in self._workspace.get_runs():
            details = run.get_details()
            is_active_here = details["target"] == self.name and not details["endTimeUtc"]
            if is_active_here and run._matches(tags, properties, type, status):
                yield run

    def serialize(self) -> dict[str, Any]:
        properties = {"computeType": self.type, "provisioningState": SUCCEEDED, "status": self.status.serialize()}
        return {"name": self.name, "properties": properties}

    def refresh_state(self) -> None:
        """Nothing changes by itself."""

    def update(
        self, min_nodes: int | None = None, max_nodes: int | None = None, idle_seconds_before_scaledown: Any = None
    ) -> None:
        warn(f"{self.name} does not scale here, so update() changes only what get_status() says.")
        if hasattr(self, "asked_for"):
            target: Any = self
            given = {"min_nodes": min_nodes, "max_nodes": max_nodes, "idle_seconds": idle_seconds_before_scaledown}
            target.asked_for = target.asked_for | counts(given)
            if self.name.lower() != "local":
                target.register(self._workspace)

    def start(self, wait_for_completion: bool = False, show_output: bool = False) -> None:
        warn(f"Starting and stopping have no effect: {self.name} is not a cloud's machine.")

    stop = restart = start

    def delete(self) -> None:
        """A program's cleaning up does not remove a target that someone configured."""
        if self.KIND == "local":
            self.detach()
        else:
            warn(f"The {self.KIND} target {self.name!r} is kept. `estimators compute remove {self.name}` removes it.")

    def detach(self) -> None:
        if self.name in target_records.names(self._workspace.store):
            target_records.remove(self._workspace.store, self.name)


def counts(given: dict[str, Any]) -> dict[str, str]:
    for name, value in given.items():
        if value is not None and not str(value).isdigit():
            raise ConfigurationError(f"{name} cannot be {value!r}.", "Give a whole number, 0 or more.")
    return {name: str(value) for name, value in given.items() if value is not None}


def find(workspace: HasStore, name: str) -> ComputeTarget:
    """Under the shim, a cluster that the program takes for granted is this machine."""
    from estimators.config import legacy_mode
    from estimators.config.targets import ComputeTarget, LocalCompute

    try:
        target = ComputeTarget.get(workspace, name)
    except UnknownTargetError:
        if not legacy_mode.takes_for_granted():
            raise
        target = LocalCompute(name)
    target._workspace = workspace
    return target


class Targets(dict[str, Any]):
    """`workspace.compute_targets`."""

    def __init__(self, workspace: HasStore) -> None:
        super().__init__({name: find(workspace, name) for name in target_records.names(workspace.store)})
        self._workspace = workspace

    def __missing__(self, name: str) -> Any:
        try:
            return find(self._workspace, name)
        except UnknownTargetError as error:
            raise KeyError(f"{name!r}. {error.hint}") from None
