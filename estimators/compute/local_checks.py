"""What this machine can tell about a job in a moment, before anything is written.

Each check loads its own modules, so that a job pays only for what it uses.
"""

from __future__ import annotations

import os
import shutil
import sys

from estimators.compute.local_limits import capped
from estimators.errors import BuildError, ConfigurationError, UnsupportedError
from estimators.job import Container, Job, Packages
from estimators.store.credentials import expand
from estimators.store.settings import Settings


def check_job(job: Job, settings: Settings) -> tuple[Job, list[str]]:
    warnings = _check_gpus(job)
    if job.packages:
        warnings += check_packages(job.packages, settings)
    job = capped(job, warnings)
    if job.container:
        try:
            _check_engine(job, job.container, settings)
        except BuildError as error:
            warnings.append(fall_back(job, error, settings))
            job = job._replace(container=None)
    if job.container is None:
        if job.memory:
            warnings.append("resources.memory has no effect outside a container.")
        if job.interpreter:
            job = job._replace(interpreter=_host_interpreter(job.interpreter))
    return job, warnings


def fall_back(job: Job, error: BuildError, settings: Settings) -> str:
    """The warning for running on the host instead. Raises where that is not allowed."""
    from estimators.config.docker import DEFAULT_SHM_SIZE

    assert job.container is not None
    if job.container.is_custom:
        raise error
    if job.container.as_root:
        message = f"The job's commands expect root in a throw-away container, and there is none. {error.message}"
        raise BuildError(message, f"{error.hint or ''} To run them on this machine, as you, pass --on-host.".lstrip())
    if settings.require_docker:
        message = f"ESTIMATORS_REQUIRE_DOCKER is set, and the job cannot have a container. {error.message}"
        raise BuildError(message, error.hint)
    lost = job.container.shm_size != DEFAULT_SHM_SIZE or job.container.arguments
    effect = ", where shm_size and Docker's arguments have no effect" if lost else ""
    return f"Running on the host, without Docker{effect}. {error.message} {error.hint or ''}".rstrip()


def check_packages(packages: Packages, settings: Settings) -> list[str]:
    from estimators.build.includes import standard_modules
    from estimators.build.prefix import require_usable_cache

    require_usable_cache(settings)
    for text in (*packages.conda, *packages.pip, *packages.pip_options, *packages.channels):
        expand(text)
    names = standard_modules(packages)
    return [f"Left out of the pip packages, as Python itself has them: {', '.join(names)}."] if names else []


def _check_engine(job: Job, container: Container, settings: Settings) -> None:
    from estimators.build import base_image, engine, registry

    if engine.is_remote():
        hint = "Use a local engine, by unsetting DOCKER_HOST or changing the context."
        raise BuildError("The Docker engine is on another machine, which cannot mount the run.", hint)
    if sys.platform != "linux" and job.packages:
        raise BuildError(
            "An environment is mounted only on Linux.",
            "For a container, build the Dockerfile from `estimators env export`, and give the image as "
            "custom_docker_image with user_managed=True. For the host, pass use_docker=False.",
        )
    name = base_image.image_name(container, settings)
    if engine.find_image(name) or container.dockerfile:
        return
    if container.image:
        registry.require_may_pull(name, settings)
    elif not base_image.can_be_had(name, settings):
        raise BuildError(f"The base image {name} is missing, and may not be pulled.", base_image.BOOTSTRAP_HINT)


def _check_gpus(job: Job) -> list[str]:
    if job.gpus == 0:
        return []
    from estimators.compute import gpus
    from estimators.config.catalogue import load_entry

    cards = gpus.visible_cards()
    if len(cards) < (job.gpus or 1):
        asked = f"resources.gpus is {job.gpus}" if job.gpus else "use_gpu is true"
        raise UnsupportedError(
            f"{asked}, and this machine has {len(cards) or 'no'} usable NVIDIA GPU{'s' if len(cards) > 1 else ''}.",
            "To run such jobs on the CPU, pass --cpu or set ESTIMATORS_CPU=1. Otherwise check `nvidia-smi`.",
        )
    packages = job.packages
    return (
        gpus.too_new_warnings(load_entry(packages.entry), cards) if packages and packages.entry and packages.gpu else []
    )


def _host_interpreter(name: str) -> str:
    """Plain `python` means the caller's own."""
    path = sys.executable if name == "python" else shutil.which(os.path.expanduser(name))
    if not path:
        hint = "Give the path of a Python 3.6 or newer, or leave it out to use this one."
        raise ConfigurationError(f"interpreter_path {name!r} is not a program on this machine.", hint)
    return os.path.abspath(path)
