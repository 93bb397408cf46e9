"""Which image a job runs in, and with what options."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from estimators.config.section import Field, Section, subsection
from estimators.store import kinds
from estimators.store.text_files import find_path, read_text

DEFAULT_SHM_SIZE = "2g"
DOCKER_ARGUMENTS = kinds.list_of(kinds.SCALAR, "['--volume', '/data:/data:ro']")


def _image(value: Any) -> str:
    kinds.require(isinstance(value, str) and re.fullmatch(r"[\w<][\w./:@<>-]*", value))
    return str(value)


IMAGE = kinds.Kind("an image name such as 'team/image:1'", _image, {"type": "string"})


def dockerfile_text(given: str, base: Path, parameter: str) -> str:
    """`given` is the text itself, or a path that starts at `base`."""
    if "\n" in given or re.match(r"(?i)FROM\s", given):
        return given
    return read_text(find_path(given, base), parameter).rstrip("\n") + "\n"


class ContainerRegistry(Section):
    """A login for pulling an image. The password is never saved or recorded."""

    INERT = ("registry_identity",)

    address = Field(kinds.TEXT.or_none(), None, "The registry's host, put in front of an image that names none.")
    username = Field(kinds.SCALAR.or_none(), None, "The user to log in as.")
    password = Field(kinds.SCALAR.or_none(), None, "Read, but never written back.", secret=True)


class DockerOptions(Section):
    shm_size = Field(kinds.SIZE.or_none(), DEFAULT_SHM_SIZE, "The size of /dev/shm in the container.")
    arguments = Field(DOCKER_ARGUMENTS, [], "More arguments for `docker run`.")
    shared_volumes = Field(kinds.FLAG, True, "No effect: the run's folder is always mounted.")


class DockerConfiguration(DockerOptions):
    use_docker = Field(kinds.FLAG, False, "Run the job in a container.")

    def __init__(
        self,
        use_docker: bool | None = None,
        shared_volumes: bool = True,
        arguments: Sequence[str] = (),
        shm_size: str | None = DEFAULT_SHM_SIZE,
    ) -> None:
        if use_docker is not None:
            self.use_docker = use_docker
        self.shared_volumes = shared_volumes
        self.arguments = DOCKER_ARGUMENTS.check(arguments, "arguments")
        self.shm_size = shm_size


class DockerSection(DockerOptions):
    INERT = ("gpu_support", "platform", "build_context")

    enabled = Field(kinds.FLAG, False, "Run the job in a container.")
    base_image = Field(IMAGE.or_none(), None, "The image to run in; by default a slim Debian.")
    base_dockerfile = Field(kinds.TEXT.or_none(), None, "The text or path of a Dockerfile to build the image from.")
    base_image_registry = subsection(ContainerRegistry, "The login for pulling the image.")

    def __init__(self, **kwargs: Any) -> None:
        for name, value in kwargs.items():
            setattr(self, name, value)
