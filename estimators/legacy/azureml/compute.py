"""SDK v1's kinds of compute. Each constructor finds one of the workspace's own targets."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import Any, NamedTuple

from estimators.config import provisioning
from estimators.config.targets import ComputeTarget, LocalCompute, SshCompute
from estimators.config.vm_sizes import vm_sizes
from estimators.errors import ConfigurationError, UnsupportedError, warn
from estimators.store.folders import HasStore


class ClusterRequest(NamedTuple):
    asked_for: dict[str, str]

    def to_target(self, workspace: HasStore, name: str) -> ComputeTarget:
        target = LocalCompute(name, asked_for=self.asked_for)
        warn(
            f"No cluster is created: {name!r} means this machine, whatever its size and options. "
            f"To make it mean a cluster of yours, see `estimators compute add`."
        )
        return target


class HostRequest(NamedTuple):
    username: str
    address: str
    ssh_port: int
    private_key_file: str

    def to_target(self, workspace: HasStore, name: str) -> ComputeTarget:
        """A port and a key go in a file of ssh's settings, above the user's own."""
        target = SshCompute(name, hosts=[f"{self.username}@{self.address}"])
        if self.ssh_port != 22 or self.private_key_file:
            lines = [f"Port {self.ssh_port}"]
            if self.private_key_file:
                lines.append(f'IdentityFile "{self.private_key_file}"')
            file = workspace.store.path / "computes" / f"{target.name}.ssh_config"
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text("\n".join([*lines, "Include ~/.ssh/config", ""]), encoding="utf-8")
            target.ssh_config = str(file)
        return target


class _Kind(type):
    def __instancecheck__(cls, instance: Any) -> bool:
        return isinstance(instance, ComputeTarget) and (instance.KIND == "ssh") == issubclass(cls, RemoteCompute)


class _Found(ComputeTarget, metaclass=_Kind):
    def __new__(cls, workspace: HasStore, name: str) -> Any:
        return provisioning.find(workspace, name)


class AmlCompute(_Found):
    @staticmethod
    def provisioning_configuration(
        vm_size: str = "",
        vm_priority: str = "dedicated",
        min_nodes: int = 0,
        max_nodes: int | None = None,
        idle_seconds_before_scaledown: int | None = 1800,
        admin_username: str | None = None,
        admin_user_password: str | None = None,
        admin_user_ssh_key: str | None = None,
        vnet_resourcegroup_name: str | None = None,
        vnet_name: str | None = None,
        subnet_name: str | None = None,
        tags: object = None,
        description: str | None = None,
        remote_login_port_public_access: str = "NotSpecified",
        identity_type: str | None = None,
        identity_id: object = None,
        location: str | None = None,
        enable_node_public_ip: bool = True,
    ) -> ClusterRequest:
        """`get_status()` repeats the size and the counts. Logins and networks are not kept."""
        scale = {"min_nodes": min_nodes, "max_nodes": max_nodes, "idle_seconds": idle_seconds_before_scaledown}
        named = {"vm_size": str(vm_size or "").upper(), "vm_priority": vm_priority}
        return ClusterRequest({key: value for key, value in named.items() if value} | provisioning.counts(scale))

    @staticmethod
    def supported_vmsizes(workspace: HasStore, location: str | None = None) -> list[dict[str, Any]]:
        return [dict(zip(("name", "vCPUs", "memoryGB", "gpus"), size, strict=True)) for size in vm_sizes()]


class ComputeInstance(AmlCompute):
    @staticmethod
    def provisioning_configuration(vm_size: str = "", *args: Any, **kwargs: Any) -> ClusterRequest:
        return AmlCompute.provisioning_configuration(vm_size, max_nodes=1)


class RemoteCompute(_Found):
    """A host that becomes an SSH target."""

    @staticmethod
    def attach_configuration(
        username: str,
        subscription_id: str | None = None,
        resource_group: str | None = None,
        vm_name: str | None = None,
        resource_id: str | None = None,
        address: str | None = None,
        ssh_port: int = 22,
        password: str | None = "",
        private_key_file: str | None = "",
        private_key_passphrase: str | None = "",
    ) -> HostRequest:
        if not address:
            raise UnsupportedError("A machine cannot be found by its Azure resource.", "Give its address.")
        for parameter, text in (("username", username), ("address", address)):
            if not re.fullmatch(r"\w[\w.:-]*", str(text)):
                raise ConfigurationError(f"{parameter} cannot be {text!r}.", "Give what you would give to ssh.")
        if password or private_key_passphrase:
            warn("A password or a passphrase has no effect, and is not kept. Give ssh a key, or add it to ssh-agent.")
        key = os.path.abspath(os.path.expanduser(private_key_file)) if private_key_file else ""
        if key and (not Path(key).is_file() or re.search(r'["\n%$]', key)):
            raise ConfigurationError(f"private_key_file {key} is not a file that ssh can be given.", "Check the path.")
        return HostRequest(username, address, int(provisioning.counts({"ssh_port": ssh_port or 22})["ssh_port"]), key)

    @staticmethod
    def attach(  # type: ignore[override]
        workspace: HasStore,
        name: str,
        username: str,
        address: str,
        ssh_port: int = 22,
        password: str = "",
        private_key_file: str = "",
        private_key_passphrase: str = "",
    ) -> ComputeTarget:
        login = (ssh_port, password, private_key_file, private_key_passphrase)
        request = RemoteCompute.attach_configuration(username, None, None, None, None, address, *login)
        return ComputeTarget.attach(workspace, name, request)


DsvmCompute = RemoteCompute
