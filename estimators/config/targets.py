"""The definitions of compute targets, which a workspace keeps by name."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from typing import Any, ClassVar, TypeVar

from estimators.config.provisioning import Provisioning, find
from estimators.config.section import Field, Section
from estimators.errors import ConfigurationError, nearest_hint
from estimators.store import kinds, target_records
from estimators.store.folders import HasStore

T = TypeVar("T", bound="ComputeTarget")


def _matching(pattern: str, wanted: str) -> kinds.Kind[str]:
    def convert(value: Any) -> str:
        kinds.require(re.fullmatch(pattern, kinds.TEXT.convert(value)))
        return kinds.TEXT.convert(value)

    return kinds.Kind(wanted, convert, {"type": "string"})


def _remote_paths(value: Any) -> dict[str, str]:
    return {name: ABSOLUTE.convert(path) for name, path in kinds.TEXT_MAP.convert(value).items()}


NAME = _matching(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,99}", "up to 100 letters, digits, -, _ and .")
HOST = _matching(r"[^-\s]\S*", "a host as ssh takes it, such as 'gpu1' or 'me@10.0.0.2'")
ABSOLUTE = _matching(r"/[^\n]*", "an absolute path")
# Conda writes a prefix's path into its programs, and mpirun into a command, both unescaped.
FOLDER = _matching(r"(/|~/)[\w./+@=-]*", "a path that starts with / or ~/, with no spaces or quotes")
WORD = _matching(r"\S+", "one word")
OPTION = _matching(r"-[^\n]+", "an option of sbatch, such as '--constraint=a100'")
FILE = kinds.Kind("a file's path", lambda value: os.path.abspath(os.path.expanduser(kinds.TEXT.convert(value))), {})
REMOTE_PATHS = kinds.Kind("a mapping of datastores' names to absolute paths", _remote_paths, kinds.MAP_SCHEMA)


class ComputeTarget(Section, Provisioning):
    """`ComputeTarget(workspace, name)` finds a target. Its subclasses define one: `SshCompute("lab", hosts=[...])`."""

    KIND: ClassVar[str] = ""

    name = Field(NAME, "", "What compute_target calls it.")
    vm_size = Field(kinds.TEXT.or_none(), None, "The size of a node, for jobs that give none.")

    def __new__(cls, *arguments: Any, **options: Any) -> Any:
        return find(*arguments, **options) if cls is ComputeTarget else super().__new__(cls)

    def __init__(self, *name: Any, **options: Any) -> None:
        if self.is_given("name"):
            return  # Found, not defined.
        if len(name) + ("name" in options) != 1:
            raise ConfigurationError(f"{type(self).__name__} takes a name, and then keywords.", "Name each option.")
        for key, value in {"name": name and name[0], **options}.items():
            if key not in self.fields():
                raise ConfigurationError(f"A {self.KIND} target has no {key!r}.", nearest_hint(key, self.fields()))
            if value is not None:
                setattr(self, key, value)
        self._require_complete()

    @staticmethod
    def get(workspace: HasStore, name: str) -> ComputeTarget:
        if str(name).lower() == "local":
            return LocalCompute("local")
        return ComputeTarget.from_dict(target_records.read(workspace.store, name))

    @staticmethod
    def list(workspace: HasStore) -> Any:
        return [find(workspace, name) for name in target_records.names(workspace.store)]

    @staticmethod
    def from_dict(fields: Mapping[str, Any]) -> ComputeTarget:
        return CLASSES[fields["kind"]](**{name: value for name, value in fields.items() if name != "kind"})

    def to_dict(self) -> dict[str, Any]:
        return {"kind": self.KIND} | {name: getattr(self, name) for name in self.fields()}

    def register(self: T, workspace: HasStore) -> T:
        """Keep it in the workspace, in place of any of the same name. Runs under way keep the old definition."""
        self.check()
        self._require_complete()
        if self.name.lower() == "local":
            raise ConfigurationError("The name 'local' is taken: it is this machine.", "Choose another.")
        target_records.write(workspace.store, self.to_dict())
        return self

    def unregister(self, workspace: HasStore) -> None:
        target_records.remove(workspace.store, self.name)

    def _require_complete(self) -> None:
        pass


class LocalCompute(ComputeTarget):
    """This machine, under another name."""

    KIND = "local"

    asked_for = Field(kinds.TEXT_MAP, {}, "What a program for SDK v1 asked of the cluster that this stands in for.")


class _OverSsh(ComputeTarget):
    ssh_config = Field(FILE.or_none(), None, "A file that ssh reads in place of ~/.ssh/config.")
    work_folder = Field(FOLDER, "~/.estimators/work", "Where runs are while they last.")
    cache_folder = Field(FOLDER, "~/.estimators/cache", "Where environments, sources and data stay between runs.")
    setup = Field(kinds.TEXTS, [], "Lines of bash that run before the job, such as 'module load cuda'.")
    datastores = Field(REMOTE_PATHS, {}, "Datastores that are already there, each with its path.")
    network = Field(WORD.or_none(), None, "The interface, such as ib0, over which the nodes talk.")


class SshCompute(_OverSsh):
    """Hosts that `ssh` can log in to."""

    KIND = "ssh"

    hosts = Field(kinds.list_of(HOST, "['gpu1', 'me@10.0.0.2']"), [], "The hosts, as ssh names them.")

    def _require_complete(self) -> None:
        if not self.hosts or len(set(self.hosts)) < len(self.hosts):
            raise ConfigurationError("An ssh target needs its hosts, each named once.", "Give hosts, or --host.")


class SlurmCompute(_OverSsh):
    """A Slurm cluster, from its login node or over SSH."""

    KIND = "slurm"

    login = Field(HOST.or_none(), None, "The login node, unless this machine is one.")
    partition = Field(WORD.or_none(), None, "sbatch's --partition.")
    account = Field(WORD.or_none(), None, "sbatch's --account.")
    qos = Field(WORD.or_none(), None, "sbatch's --qos.")
    time = Field(WORD.or_none(), None, "sbatch's --time, such as 4:00:00.")
    options = Field(kinds.list_of(OPTION, "['--constraint=a100']"), [], "More options for sbatch.")
    preemptible = Field(kinds.list_of(OPTION, "['--qos=low']"), [], "The options that make a job preemptible.")
    requeue = Field(kinds.FLAG, False, "Carry on past Slurm's time limit, by requeueing the job.")
    node_folder = Field(FOLDER, "/tmp", "A folder on each node's own disk, for the environment and the source.")


class KubernetesCompute(ComputeTarget):
    """A namespace of a Kubernetes cluster."""

    KIND = "kubernetes"

    kubeconfig = Field(FILE.or_none(), None, "By default $KUBECONFIG or ~/.kube/config.")
    context = Field(kinds.TEXT.or_none(), None, "By default the current one.")
    namespace = Field(WORD.or_none(), None, "By default the context's.")
    image_repository = Field(WORD.or_none(), None, "Where images are pushed, and the nodes pull them.")
    load_command = Field(kinds.TEXT.or_none(), None, "Or: a shell command that takes `docker save` as its input.")
    volume_claim = Field(WORD.or_none(), None, "A PersistentVolumeClaim that all the pods can write to.")
    host_path = Field(ABSOLUTE.or_none(), None, "Or: a folder that every node has, with the same files.")
    datastores = Field(REMOTE_PATHS, {}, "Datastores that are already in the volume, each with its path there.")
    run_as_user = Field(kinds.whole_number(1), 1000, "The pods' user and group.")
    service_account = Field(WORD.or_none(), None, "The pods' service account.")
    image_pull_secret = Field(WORD.or_none(), None, "The Secret that lets the nodes pull.")
    node_selector = Field(kinds.TEXT_MAP, {}, "Labels that a node must have.")
    tolerations = Field(kinds.TEXTS, [], "The keys of taints that the pods tolerate.")
    pod_resources = Field(kinds.TEXT_MAP, {}, "More resources for each pod, such as rdma/hca=1.")

    def _require_complete(self) -> None:
        for first, second in (("image_repository", "load_command"), ("volume_claim", "host_path")):
            if bool(getattr(self, first)) == bool(getattr(self, second)):
                raise ConfigurationError(f"A kubernetes target needs {first} or {second}.", "Give one of the two.")


CLASSES: dict[str, type[ComputeTarget]] = {
    each.KIND: each for each in (LocalCompute, SshCompute, SlurmCompute, KubernetesCompute)
}
