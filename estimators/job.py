"""A job as frozen, plain data: all that a target needs, and nothing of how it was described."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from estimators.store.credentials import redact


class Packages(NamedTuple):
    """What to install. `entry` supplies the lock to start from, and the period's constraints."""

    conda: Sequence[str]
    pip: Sequence[str] = ()
    pip_options: Sequence[str] = ()
    channels: Sequence[str] = ()
    entry: str | None = None
    gpu: bool = False
    as_of: str | None = None
    skip_horovod: bool = False


class Login(NamedTuple):
    address: str | None
    username: str
    password: str | None


class Container(NamedTuple):
    """With neither image nor Dockerfile, the default base."""

    shm_size: str
    image: str | None = None
    dockerfile: str | None = None
    login: Login | None = None
    arguments: Sequence[str] = ()

    @property
    def is_custom(self) -> bool:
        return bool(self.image or self.dockerfile)


class Role(NamedTuple):
    """Replicas of one command. The job is over when those of every role that `counts` have ended."""

    name: str
    replicas: int
    script: str | None = None
    arguments: Sequence[str] = ()
    shell_text: str | None = None
    counts: bool = True


class Job(NamedTuple):
    """`packages` is None for a user-managed `interpreter`, and `gpus` is None for all that there are."""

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

    @property
    def world_size(self) -> int:
        return sum(role.replicas for role in self.roles)

    @property
    def counted_ranks(self) -> list[int]:
        by_rank = (role.counts for role in self.roles for _ in range(role.replicas))
        return [rank for rank, counts in enumerate(by_rank) if counts]

    def to_dict(self) -> dict[str, Any]:
        return _plain(self)  # type: ignore[no-any-return]

    def without_secrets(self) -> Job:
        """The job as it may be recorded or shown."""
        container = self.container
        if container and container.login:
            container = container._replace(login=container.login._replace(password=None))
        packages = self.packages and Packages(*json.loads(redact(json.dumps(self.packages, indent=0))))
        return self._replace(container=container, packages=packages)

    @staticmethod
    def from_dict(fields: Mapping[str, Any]) -> Job:
        container = fields["container"] and Container(**fields["container"])
        if container and container.login:
            container = container._replace(login=Login(**fields["container"]["login"]))
        return Job(**fields)._replace(
            roles=[Role(**role) for role in fields["roles"]],
            packages=fields["packages"] and Packages(**fields["packages"]),
            container=container,
        )


def _plain(value: Any) -> Any:
    if hasattr(value, "_asdict"):
        return {name: _plain(item) for name, item in value._asdict().items()}
    return [_plain(item) for item in value] if isinstance(value, list | tuple) else value
