"""A job as frozen, plain data: all that a target needs, and nothing of how it was described."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from estimators.store.credentials import redact

# In an output's path, this stands for the id of the run that writes it.
RUN_ID_MARK = "{run-id}"
# An input whose path starts with this is already on the target, at the path that follows.
ON_TARGET = "target://"


class Packages(NamedTuple):
    """What to install. `entry` supplies the lock to start from, and the period's constraints.

    `pins` are a uv.lock's versions and hashes, which hold for whichever of those packages are needed.
    """

    conda: Sequence[str]
    pip: Sequence[str] = ()
    pip_options: Sequence[str] = ()
    channels: Sequence[str] = ()
    entry: str | None = None
    gpu: bool = False
    as_of: str | None = None
    skip_horovod: bool = False
    pins: Sequence[str] = ()


class OwnPackage(NamedTuple):
    """A package that is imported from the snapshot's `roots`, and never installed.

    `entry_points` are by group, and `folder` has its pyproject.toml.
    """

    name: str | None
    roots: Sequence[str]
    version: str = "0"
    entry_points: Mapping[str, Mapping[str, str]] = {}
    folder: str = "."


class Login(NamedTuple):
    address: str | None
    username: str
    password: str | None


class Container(NamedTuple):
    """With neither image nor Dockerfile, the default base. `as_root` also makes the environment writable."""

    shm_size: str
    image: str | None = None
    dockerfile: str | None = None
    login: Login | None = None
    arguments: Sequence[str] = ()
    as_root: bool = False

    @property
    def is_custom(self) -> bool:
        return bool(self.image or self.dockerfile)

    @property
    def installs_packages(self) -> bool:
        """Whether the environment must be in the image. Beside the user's own image it only runs the wrapper."""
        return self.as_root and not self.is_custom


class Role(NamedTuple):
    """Replicas of one command. The job is over when those of every role that `counts` have ended.

    It ends sooner when `min_failed` of a role's replicas fail or `min_succeeded` succeed; None is never.
    A module's `script` is "-m", and its name is the first argument.
    A replica that fails starts again, alone, `retries` times. Each gets so many free `ports` on its node.
    """

    name: str
    replicas: int
    script: str | None = None
    arguments: Sequence[str] = ()
    shell_text: str | None = None
    counts: bool = True
    min_failed: int | None = 1
    min_succeeded: int | None = None
    retries: int = 0
    ports: int = 0
    templates: Mapping[str, str] = {}


class Place(NamedTuple):
    """An absolute path or a URL. A datastore's keys stay in its workspace, and are looked up when needed."""

    url: str
    datastore: str | None = None
    workspace: str | None = None

    @property
    def is_remote(self) -> bool:
        return not self.url.startswith("/")


class Binding(NamedTuple):
    """Data that a job gets, as a path in `variable`. `dataset` is the record of one version, so a rerun has it too.

    `mode` is mount, download, upload or direct. An output's `dataset` is what it becomes.
    """

    variable: str
    places: Sequence[Place]
    mode: str
    name: str | None = None
    path_on_compute: str | None = None
    dataset: dict[str, Any] | None = None
    writable: bool = False
    is_output: bool = False
    overwrite: bool = False
    globs: Sequence[str] = ()

    @property
    def is_table(self) -> bool:
        return bool(self.dataset and self.dataset["kind"] == "tabular" and not self.is_output)

    def summary(self) -> dict[str, Any]:
        dataset = self.dataset and {key: self.dataset[key] for key in ("id", "name", "version")}
        mode = self.mode if self.writable or self.mode == "direct" else "read-only"
        name = self.name or "resume_from"
        return {"name": name, "mode": mode, "paths": [place.url for place in self.places], "dataset": dataset}


class Job(NamedTuple):
    """`packages` is None for a user-managed `interpreter`, and `gpus` is None for all that there are.

    `inputs` are variables for paths on the submitting machine. Staging adds those of `data` to them.
    `templates` are variables that each rank fills in, from $ESTIMATORS_RANK and its kin, $MASTER_PORT,
    ${HOST_rank} and ${PORT_rank_index}. `secrets` gives the name of the secret that each variable holds.
    `shims` are modules of runtime/shims that every Python of the job installs as it starts.
    `compute` is the target's definition as it was at submission, and None for the one called local.
    """

    roles: Sequence[Role]
    launcher: str = "single"
    target: str = "local"
    node_count: int = 1
    packages: Packages | None = None
    interpreter: str | None = None
    container: Container | None = None
    variables: Mapping[str, str] = {}
    inputs: Mapping[str, str] = {}
    kept_folders: Sequence[str] = ()
    cores: int | None = None
    memory: str | None = None
    gpus: int | None = 0
    time_limit: float | None = None
    max_restarts: int = 0
    checks: Sequence[str] = ()
    data: Sequence[Binding] = ()
    source_store: Place | None = None
    templates: Mapping[str, str] = {}
    secrets: Mapping[str, str] = {}
    compute: Mapping[str, Any] | None = None
    preemptible: bool = False
    shims: Sequence[str] = ()
    own_packages: Sequence[OwnPackage] = ()

    @property
    def world_size(self) -> int:
        return sum(role.replicas for role in self.roles)

    @property
    def counted_ranks(self) -> list[int]:
        by_rank = (role.counts for role in self.roles for _ in range(role.replicas))
        return [rank for rank, counts in enumerate(by_rank) if counts]

    @property
    def ranks_per_node(self) -> int:
        """On the fullest node."""
        return -(-self.world_size // self.node_count)

    @property
    def placement(self) -> list[int]:
        """Each rank's node. Ranks that reduce together are neighbours, and other roles are spread out."""
        if self.launcher in ("mpi", "torch"):
            per_node = self.ranks_per_node
            return [rank // per_node for rank in range(self.world_size)]
        return [rank % self.node_count for rank in range(self.world_size)]

    @property
    def is_local(self) -> bool:
        return self.compute is None or self.compute["kind"] == "local"

    @property
    def shares_work(self) -> bool:
        """SDK v1's nodes had one working folder, and its scripts wait there for each other's files."""
        return "azureml" in self.shims and (self.compute or {}).get("kind") != "ssh"

    def to_dict(self) -> dict[str, Any]:
        return _plain(self)  # type: ignore[no-any-return]

    def as_run_in(self, image: str | None) -> "Job":
        """With no image to be had, a job that asked for a container runs on the host."""
        return self if image else self._replace(container=None)

    def without_secrets(self) -> "Job":
        """The job as it may be recorded or shown."""
        container = self.container
        if container and container.login:
            container = container._replace(login=container.login._replace(password=None))
        packages = self.packages and Packages(*json.loads(redact(json.dumps(self.packages, indent=0))))
        return self._replace(container=container, packages=packages)

    @staticmethod
    def from_dict(fields: Mapping[str, Any]) -> "Job":
        container = fields["container"] and Container(**fields["container"])
        if container and container.login:
            container = container._replace(login=Login(**fields["container"]["login"]))
        return Job(**fields)._replace(
            roles=[Role(**role) for role in fields["roles"]],
            packages=fields["packages"] and Packages(**fields["packages"]),
            container=container,
            own_packages=[OwnPackage(**each) for each in fields.get("own_packages", ())],
            data=[_binding(each) for each in fields.get("data", ())],
            source_store=Place(**fields["source_store"]) if fields.get("source_store") else None,
        )


def _binding(fields: Mapping[str, Any]) -> Binding:
    return Binding(**fields)._replace(places=[Place(**place) for place in fields["places"]])


def _plain(value: Any) -> Any:
    if hasattr(value, "_asdict"):
        return {name: _plain(item) for name, item in value._asdict().items()}
    return [_plain(item) for item in value] if isinstance(value, list | tuple) else value
