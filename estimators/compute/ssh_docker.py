"""Containers on SSH hosts that have Docker."""

from __future__ import annotations

import shlex
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from shlex import quote

from estimators.build import base_image, engine, registry
from estimators.build.engine import Image, mount_option
from estimators.build.steps import step
from estimators.compute.nodes import HOME_IN_CONTAINER, accounts, container_name, giving_back, memory_options
from estimators.compute.remote.shell import Shell, on_all
from estimators.compute.target import Prepared
from estimators.errors import BuildError
from estimators.job import Container, Job
from estimators.runtime.records import RunFolder
from estimators.store.settings import Settings


def find_image(shells: Sequence[Shell], container: Container, settings: Settings) -> Image:
    """This machine's, which is then sent. A client with no engine leaves it to the hosts."""
    try:
        return base_image.ensure_image(container, settings)
    except BuildError:
        name = base_image.image_name(container, settings)
        pull = f" || docker pull -q -- {quote(name)}" if container.image and registry.may_pull(name, settings) else ""
        script = f"docker image inspect -- {quote(name)} >/dev/null 2>&1{pull} || true\n{_asking_for(name)}"
        if container.dockerfile or not all(on_all(shells, lambda shell: "there" in shell.run(script, slow=True))):
            raise
        return Image(name, name, "", "", "", {})


def send_image(shells: Sequence[Shell], name: str, image_id: str, scratch: str) -> None:
    """The hosts know it by a name that holds its id, since engines differ in how they count ids."""
    asked = _asking_for(name_there(name, image_id))
    lacking = [
        shell for shell, said in zip(shells, on_all(shells, lambda each: each.run(asked)), strict=True) if not said
    ]
    if not lacking:
        return
    with step(f"Sending the image {name}"), tempfile.NamedTemporaryFile(dir=scratch) as saved:
        engine.docker("tag", image_id, name_there(name, image_id))
        try:
            if subprocess.call(["docker", "save", name_there(name, image_id)], stdout=saved):
                raise BuildError(f"The image {name} could not be saved.", "Check the free space of the workspace.")
        finally:
            engine.docker("rmi", "--no-prune", name_there(name, image_id))

        def load(shell: Shell) -> None:
            with open(saved.name, "rb") as upload:
                shell.run("docker load -q", upload, slow=True)

        on_all(lacking, load)


def name_there(name: str, image_id: str) -> str:
    return name if name == image_id else f"estimators-sent:{image_id.removeprefix('sha256:')[:20]}"


def run_lines(job: Job, prepared: Prepared, run: RunFolder, mounts: Mapping[str, bool], home: str) -> list[str]:
    """Bash that runs "$@" in the node's container. `mounts` says of each path whether the job may write to it."""
    assert job.container is not None
    image, as_root = name_there(str(prepared.image), str(prepared.image_id)), job.container.as_root
    options = [f"--label=estimators.run={run.id}", "--rm", "--pull=never", "--init", "--log-driver=none"]
    # The host's own network keeps its addresses and its fast transports.
    options += ["--security-opt=no-new-privileges", "--network=host", "--env=LANG=C.UTF-8"]
    options += [*memory_options(job, job.container), f"--workdir={run.runtime}"]
    for path, writable in mounts.items():
        options.append(mount_option(path, path) if writable else mount_option(path, path, "readonly"))
    lines = [
        "own=(); [ ! -d /dev/infiniband ] || own+=(--device=/dev/infiniband --ulimit=memlock=-1)",
        '[ -z "$cards" ] || own+=("--gpus=\\"device=$cards\\"")',
        "cores=$(unset OMP_NUM_THREADS OMP_THREAD_LIMIT; nproc)",
        f'own+=("--cpus=$(( cores < {job.cores} ? cores : {job.cores} ))")' if job.cores else "",
        "user=$(id -u):$(id -g); ! docker info --format '{{.SecurityOptions}}' | grep -q rootless || user=0:0",
    ]
    if not as_root:
        lines += [
            f'mkdir -p {quote(home)}; printf {quote(accounts("%s", HOME_IN_CONTAINER))} "$user" > "$run/passwd-$node"'
        ]
        lines += ['own+=("--volume=$run/passwd-$node:/etc/passwd:ro")']
        lines += ['for group in $(id -G); do [ "$user" = 0:0 ] || own+=("--group-add=$group"); done']
        options += [mount_option(home, HOME_IN_CONTAINER), f"--env=HOME={HOME_IN_CONTAINER}", "--env=USER=user"]
    start = f'docker run --name={container_name(run)}-$node --user={"0:0" if as_root else "$user"} "${{own[@]}}"'
    lines += [f'{start} {shlex.join([*options, *job.container.arguments, "--entrypoint=", image])} "$@"; status=$?']
    if as_root:
        written = [path for path, writable in mounts.items() if writable]
        lines += [shlex.join(giving_back(written, "USER", image)).replace(" USER ", ' "$user" ')]
    return list(filter(None, lines))


def _asking_for(name: str) -> str:
    return f"! docker image inspect -- {quote(name)} >/dev/null 2>&1 || echo there"
