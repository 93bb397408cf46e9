"""A node on this machine is a process or a container. Each wraps the same command."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Protocol

from estimators.build.engine import mount_option
from estimators.compute.target import Prepared, Request
from estimators.job import Container, Job
from estimators.runtime.records import RunFolder
from estimators.runtime.secrets import bare_proxy
from estimators.store.kinds import size_in_bytes
from estimators.store.patterns import lazy_pattern
from estimators.store.secrets import private_folder
from estimators.store.settings import Settings

CA_VARIABLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "PIP_CERT")
CA_IN_CONTAINER = "/etc/estimators/ca-bundle.crt"
HOME_IN_CONTAINER = "/home/estimators"
LOOPBACK_PROXY = lazy_pattern(r"(^|[/@])(localhost|127\.[\d.]+|\[::1\])(:|/|$)")
# Left by a launcher that started the client, these would make the job's MPI join that world.
OUTER_LAUNCHER = ("OMPI_COMM_WORLD_", "OMPI_MCA_ess", "OMPI_MCA_orte_", "PMI_", "PMIX_", "SLURM_", "PBS_", "LSB_")


class Node(Protocol):
    @property
    def is_on_the_hosts_network(self) -> bool: ...

    def input_paths(self) -> dict[str, str]:
        """Each input's variable, and its path as the job sees it."""

    def wrap(self, command: Sequence[str], variables: Mapping[str, str], folder: str) -> Request:
        """The request that runs the command on this node, in that folder."""


class HostNode:
    is_on_the_hosts_network = True

    def __init__(self, job: Job, prepared: Prepared) -> None:
        self._job, self._prepared = job, prepared

    def input_paths(self) -> dict[str, str]:
        return dict(self._job.inputs)

    def wrap(self, command: Sequence[str], variables: Mapping[str, str], folder: str) -> Request:
        path = os.pathsep.join([os.path.dirname(self._prepared.python), os.environ.get("PATH", os.defpath)])
        unset = [*OUTER_LAUNCHER, *(["PYTHONPATH", "PYTHONHOME", "VIRTUAL_ENV"] if self._prepared.prefix else [])]
        return Request(command, {"PATH": path, **variables}, {}, {}, unset=unset)


class ContainerNode:
    """Runs as the user, unprivileged. It can write only to its working folder, logs, home and output data."""

    def __init__(
        self, job: Job, container: Container, prepared: Prepared, folder: RunFolder, settings: Settings, index: int = 0
    ) -> None:
        self._job, self._container, self._prepared, self._folder = job, container, prepared, folder
        self._home, self._index = home_folder(settings), index

    def input_paths(self) -> dict[str, str]:
        chosen = {each.variable: each.path_on_compute or "" for each in self._job.data}
        paths = {}
        for index, (name, path) in enumerate(self._job.inputs.items()):
            paths[name] = f"/inputs/{index}/{os.path.basename(path) or 'root'}"
            if os.path.isabs(point := chosen.get(name, "")):
                paths[name] = os.path.join(point, os.path.basename(path)) if os.path.isfile(path) else point
        return paths

    def wrap(self, command: Sequence[str], variables: Mapping[str, str], folder: str) -> Request:
        prepared, name = self._prepared, container_name(self._folder, self._index)
        uid, gid = (0, 0) if prepared.rootless or self._container.as_root else (os.getuid(), os.getgid())
        path = [prepared.image_path]
        if prepared.python.startswith("/"):
            path.insert(0, os.path.dirname(prepared.python))
        values = {"PATH": ":".join(path), "HOME": HOME_IN_CONTAINER, "USER": "user" if uid else "root"}
        values |= {"HOME": "/root"} if self._container.as_root else {}
        values |= {"LANG": "C.UTF-8"} | dict.fromkeys(CA_VARIABLES if ca_bundle() else (), CA_IN_CONTAINER)
        options = [f"--name={name}", f"--label=estimators.run={self._folder.id}", "--pull=never", "--init"]
        options += ["--log-driver=none", "--security-opt=no-new-privileges", f"--user={uid}:{gid}"]
        options += [f"--group-add={group}" for group in os.getgroups() if uid and group != gid]
        options += [f"--workdir={folder}", *self._limits(), *self._mounts(uid), *_proxy_options(self._container)]
        network = None
        if self._job.node_count > 1 and not _names_network([*options, *self._container.arguments]):
            network = container_name(self._folder)
            options += [f"--network={network}", f"--hostname=node-{self._index}"]
        options += [f"--env={key}={value}" for key, value in (values | dict(variables)).items()]
        run = ["docker", "run", *options, *self._container.arguments, "--entrypoint=", str(prepared.image_id)]
        files = {"passwd": accounts(f"{uid}:{gid}", HOME_IN_CONTAINER)} if uid else {}
        return Request([*run, *command], {}, files, {}, container=name, network=network, after=self._giving_back())

    @property
    def is_on_the_hosts_network(self) -> bool:
        words = [*_proxy_options(self._container), *self._container.arguments]
        return any(re.fullmatch(r"--net(work)?[= ]host", text) for text in (*words, *map(" ".join, pairwise(words))))

    def _giving_back(self) -> list[str]:
        """The command that makes what root wrote the user's own, so that it can be kept or removed."""
        if not self._container.as_root or self._prepared.rootless or not os.getuid():
            return []
        written = [self._job.inputs[each.variable] for each in self._job.data if each.writable]
        return giving_back([self._folder.path, *written], f"{os.getuid()}:{os.getgid()}", str(self._prepared.image_id))

    def _limits(self) -> list[str]:
        job, limits = self._job, memory_options(self._job, self._container)
        if job.cores:
            limits.append(f"--cpus={self._prepared.cores}")
        if job.gpus != 0:
            visible = node_cards(job, self._index)
            limits.append(f'--gpus="device={",".join(visible)}"' if visible else f"--gpus={job.gpus or 'all'}")
        return limits

    def _mounts(self, uid: int) -> list[str]:
        folder, inside, private = self._folder, self.input_paths(), str(private_folder(self._folder.id))
        prefix = None if self._prepared.baked else self._prepared.prefix
        read_only = [(path, path) for path in (folder.path, prefix, private) if path]
        written = {each.variable for each in self._job.data if each.writable}
        read_only += [(path, inside[name]) for name, path in self._job.inputs.items() if name not in written]
        if uid:
            read_only.append((folder.file("passwd"), "/etc/passwd"))
        if bundle := ca_bundle():
            read_only.append((bundle, CA_IN_CONTAINER))
        writable = [
            (folder.node_work(0 if self._job.shares_work else self._index), folder.work),
            *((path, path) for path in (folder.ranks, folder.console)),
        ]
        writable += [(path, inside[name]) for name, path in self._job.inputs.items() if name in written]
        if not self._container.as_root:
            writable.append((self._home, HOME_IN_CONTAINER))
        return [*(mount_option(*pair, "readonly") for pair in read_only), *(mount_option(*pair) for pair in writable)]


def accounts(user: str, home: str) -> str:
    """A container's /etc/passwd, for programs that look their user up. `user` is "uid:gid"."""
    return f"root:x:0:0::/root:/bin/sh\nuser:x:{user}::{home}:/bin/sh\n"


def memory_options(job: Job, container: Container) -> list[str]:
    sizes = {"shm-size": container.shm_size, "memory": job.memory, "memory-swap": job.memory}
    return [f"--{name}={size_in_bytes(size)}" for name, size in sizes.items() if size]


def container_name(folder: RunFolder, node: int = 0) -> str:
    return f"estimators-{folder.id}-node-{node}" if node else f"estimators-{folder.id}"


def giving_back(paths: Sequence[str], owner: str, image: str) -> list[str]:
    options = ["--rm", "--pull=never", "--network=none", "--user=0:0", *(mount_option(path, path) for path in paths)]
    change = ["find", *paths, "-user", "0", "-exec", "chown", "-h", owner, "{}", "+"]
    return ["docker", "run", *options, "--entrypoint=", image, *change]


def node_cards(job: Job, node: int) -> list[str]:
    """A node's share of the run's GPUs. Where there are too few to share out, the nodes use the same ones."""
    visible = [card for card in os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",") if card]
    first = node * job.gpus if job.gpus and len(visible) >= job.gpus * job.node_count else 0
    return visible[first:][: job.gpus]


def home_folder(settings: Settings) -> str:
    """It outlasts a run, so that ~/.keras and ~/.chainer are filled once."""
    return os.path.join(settings.cache, "home", str(os.getuid()))


def ca_bundle() -> str | None:
    return next((os.path.realpath(path) for name in CA_VARIABLES if os.path.isfile(path := os.getenv(name, ""))), None)


def _names_network(options: Sequence[str]) -> bool:
    return any(option.split("=")[0] in ("--net", "--network") for option in options)


def _proxy_options(container: Container) -> list[str]:
    """The rank wrapper puts each login back, from the run's private folder."""
    from estimators.build.base_image import PROXY_VARIABLES

    names = [name for name in PROXY_VARIABLES if os.environ.get(name)]
    on_loopback = any(LOOPBACK_PROXY.search(os.environ[name]) for name in names if name.lower() != "no_proxy")
    own_network = _names_network(container.arguments)
    variables = [f"--env={name}={bare_proxy(os.environ[name])}" for name in names]
    return [*variables, "--network=host"] if on_loopback and not own_network else variables
