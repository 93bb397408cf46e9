"""Pull and push images, logging in without leaving the password anywhere."""

from __future__ import annotations

import base64
import json
import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from estimators.build.engine import Image, endpoint, require_image
from estimators.build.steps import run_tool, step
from estimators.errors import BuildError
from estimators.job import Login
from estimators.store.settings import Settings

LOOPBACK = re.compile(r"(localhost|127(\.\d{1,3}){3}|\[::1\])(:\d+)?")
DOCKER_HUB = "https://index.docker.io/v1/"
LOGIN_HINT = "Check the image's name, and give image_registry_details or run `docker login`."


def registry_of(image: str) -> str | None:
    """The host in an image's name; None stands for Docker Hub."""
    first, slash, _ = image.partition("/")
    return first if slash and ("." in first or ":" in first or first == "localhost") else None


def is_login_for(login: Login, image: str) -> bool:
    """A password goes to its own registry alone. With no address, that is Docker Hub."""
    return registry_of(f"{login.address}/" if login.address else "") == registry_of(image)


def may_pull(image: str, settings: Settings) -> bool:
    return settings.pull != "never" or bool(LOOPBACK.fullmatch(registry_of(image) or ""))


def require_may_pull(image: str, settings: Settings) -> None:
    if not may_pull(image, settings):
        raise BuildError(
            f"The image {image} is not on this machine, and the setting `pull` (ESTIMATORS_PULL) is 'never'.",
            "Build or load the image first, or allow pulls.",
        )


def pull(image: str, login: Login | None, settings: Settings) -> Image:
    require_may_pull(image, settings)
    with step(f"Pulling {image}"), logged_in(image, login) as environment:
        run_tool(f"Pulling {image}", ["docker", "pull", "--", image], environment=environment, hint=LOGIN_HINT)
    return require_image(image)


def push(image: str, login: Login | None = None) -> None:
    with step(f"Pushing {image}"), logged_in(image, login) as environment:
        run_tool(f"Pushing {image}", ["docker", "push", "--", image], environment=environment, hint=LOGIN_HINT)


@contextmanager
def logged_in(image: str, login: Login | None) -> Iterator[dict[str, str] | None]:
    """Variables that give `docker` a private configuration, which lasts for one command."""
    if login is None or login.password is None:
        yield None
        return
    token = base64.b64encode(f"{login.username}:{login.password}".encode()).decode()
    # The private configuration has no contexts, so the current one's engine is named outright.
    host = endpoint()
    with tempfile.TemporaryDirectory(
        prefix="estimators-", dir="/dev/shm" if os.path.isdir("/dev/shm") else None
    ) as folder:
        Path(folder, "config.json").write_text(
            json.dumps({"auths": {registry_of(image) or DOCKER_HUB: {"auth": token}}})
        )
        environment = {"DOCKER_HOST": host} | dict(os.environ) | {"DOCKER_CONFIG": folder}
        environment.pop("DOCKER_CONTEXT", None)
        yield environment
