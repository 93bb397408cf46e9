"""Baked, exported, custom and private images, on a real engine and a real registry."""

import json
import os
import re
import shutil
import socket
import subprocess
from pathlib import Path

import pytest

from estimators import BuildError, ConfigurationError, ContainerRegistry, Estimator, EstimatorWarning
from estimators.build import base_image, engine, layers, registry
from estimators.build.conda import Conda
from estimators.build.export import micromamba
from estimators.compute.nodes import ca_bundle
from estimators.job import Container, Login
from estimators.store.settings import load_settings
from estimators.store.system import host_platform
from tests import environment_support as support
from tests.environment_support import PASSWORD, USER, leaks, project, unique, wheel
from tests.support import command, failure, finish, logs, missing_service, until

own_cache, server = support.own_cache, support.server
TWO_RANKS = """
    import os, subprocess, six, tiny
    from mpi4py import MPI
    print("sum", MPI.COMM_WORLD.allreduce(1), six.__version__, subprocess.check_output(["tiny"]), os.environ["ODD"])
"""
ODD = """a "b" $HOME \\ 'c'"""


def in_image(name, *words):
    return engine.docker("run", "--rm", "--pull=never", "--network=none", "--user=4321", name, *words)


def layers_of(name):
    return engine.inspect("image", name)["RootFS"]["Layers"]


def run_two_ranks(folder, image):
    parameters = {"custom_docker_image": image, "user_managed": True, "process_count_per_node": 2}
    run = Estimator(folder, entry_script="train.py", **parameters).submit()
    finish(run)
    assert f"sum 2 1.12.0 b'1.0\\n' {ODD}" in logs(run, rank=1)


@pytest.fixture
def own_base(image_name, docker, monkeypatch):
    """A base image for this test alone, which runs as nobody. All that is built on it is removed afterwards."""
    mark = unique("mark")
    dockerfile = f"FROM {docker}\nLABEL test={mark}\nUSER nobody"
    engine.docker("build", "--quiet", f"--tag={image_name}", "-", input=dockerfile)
    monkeypatch.setenv("ESTIMATORS_BASE_IMAGE", image_name)
    yield image_name
    listing = ["image", "ls", f"--filter=label=test={mark}", "--format={{.Repository}}:{{.Tag}}"]
    names = [name for name in engine.docker(*listing).split() if "<none>" not in name]
    subprocess.run(["docker", "image", "rm", "--force", *names], capture_output=True, check=False)


@pytest.fixture
def private_registry(docker, tmp_path, monkeypatch):
    """Debian's docker-registry on loopback, with a password. `docker` has no logins of its own."""
    if not shutil.which("docker-registry") or not shutil.which("htpasswd"):
        missing_service("docker-registry and apache2-utils are not installed")
    folder = tmp_path / "registry"
    folder.mkdir()
    subprocess.run(
        ["htpasswd", "-Bic", folder / "users", USER], input=PASSWORD.encode(), capture_output=True, check=True
    )
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = probe.getsockname()
    configuration = {
        "version": "0.1",
        "storage": {"filesystem": {"rootdirectory": str(folder / "data")}},
        "http": {"addr": "{}:{}".format(*address)},
        "auth": {"htpasswd": {"realm": "tests", "path": str(folder / "users")}},
    }
    (folder / "config.yml").write_text(json.dumps(configuration))
    monkeypatch.setenv("DOCKER_HOST", engine.endpoint())
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path / "docker"))

    def answers():
        assert served.poll() is None, "the registry ended"
        with socket.socket() as client:
            return client.connect_ex(address) == 0

    with subprocess.Popen(
        ["docker-registry", "serve", folder / "config.yml"], stderr=subprocess.DEVNULL, stdout=subprocess.DEVNULL
    ) as served:
        try:
            until(answers)
            yield configuration["http"]["addr"]
        finally:
            served.kill()


def test_a_baked_image_is_layered_and_runs_two_ranks(source, server, own_cache, own_base, tmp_path):
    tiny = wheel(server.folder / "private", "tiny", command="tiny")
    entry = {"launchers": ["mpi"], "conda": ["python=3.6.2", "openmpi=4.1", "mpi4py"], "pip": ["six==1.16.0"]}
    python = {"catalogueEntry": "small-1.yml", "pipPackages": ["six==1.12.0", f"{server.private}/{tiny.name}"]}
    job = {"script": "train.py", "environmentVariables": {"KEY": PASSWORD}, "environment": {"python": python}}
    files = {
        "small-1.yml": json.dumps(entry | {"variables": {"ODD": ODD}}),
        "../job.yml": json.dumps(job | {"sourceDirectory": "src"}),
    }
    folder = source(TWO_RANKS, files)

    result = command("env", "build", "job.yml", "--image", "--json")
    image = json.loads(result.stdout)["image"]
    framework, user = re.findall(r"(?m)^Baking (\S+)$", result.stderr)
    for below, above in ((own_base, framework), (framework, user)):
        assert layers_of(below) == layers_of(above)[: len(layers_of(below))]
    sizes = [engine.inspect("image", name)["Size"] for name in (own_base, framework, user)]
    assert sizes[2] - sizes[1] < (sizes[1] - sizes[0]) / 5
    run_two_ranks(folder, image)

    probe = f"cd {layers.IMAGE_PREFIX}; ls -d lib/*/site-packages/six-*; grep -rlF {PASSWORD} .; true"
    assert in_image(image, "sh", "-c", probe) == "lib/python3.6/site-packages/six-1.12.0.dist-info"
    assert PASSWORD not in f"{engine.inspect('image', image)} {engine.docker('history', '--no-trunc', image)}"
    assert engine.require_image(image).user == "nobody"

    again = command("env", "build", "job.yml", "--image")
    assert (again.stdout.strip(), again.stderr) == (image, "")
    listed = json.loads(command("env", "list", "job.yml", "--json").stdout)
    assert {item["kind"] for item in listed} == {"prefix", "image"}
    assert image in [item["name"] for item in listed]


def test_push_and_a_private_pull(source, private_registry, own_base, workspace, own_cache, tmp_path):
    name = f"{private_registry}/team/env:1"
    Path("conda.yml").write_text("dependencies: [python=3.6.2]")
    assert "docker login" in command("env", "build", "conda.yml", "--push", name, status=1).stderr
    engine.docker("login", "--username", USER, "--password-stdin", private_registry, input=PASSWORD)
    assert json.loads(command("env", "build", "conda.yml", "--push", name, "--json").stdout)["pushed"]
    engine.docker("logout", private_registry)
    engine.docker("image", "rm", name)

    def submit(password):
        login = ContainerRegistry()
        login.address, login.username, login.password = private_registry, USER, password
        parameters = {"custom_docker_image": "team/env:1", "image_registry_details": login, "user_managed": True}
        return Estimator(source("import sys; print(sys.version)"), entry_script="train.py", **parameters).submit()

    assert "image_registry_details" in failure(submit("wrong"))
    run = submit(PASSWORD)
    finish(run)
    assert "3.6.2" in logs(run, rank=0)
    assert leaks(workspace.path, tmp_path / "docker", own_cache / "images") == []

    engine.docker("image", "rm", name)
    container = Container("2g", dockerfile=f"FROM {name}\n", login=Login(private_registry, USER, PASSWORD))
    assert layers_of(base_image.ensure_image(container, load_settings()).name) == layers_of(name)


def test_a_login_goes_only_to_its_own_registry():
    assert registry.is_login_for(Login("host:5000/team", "me", "x"), "host:5000/team/a:1")
    assert not registry.is_login_for(Login("host:5000", "me", "x"), "debian:bookworm")
    assert not registry.is_login_for(Login(None, "me", "x"), "host:5000/a")


def test_a_dockerfile_job_follows_its_parent_image(source, own_base):
    estimator = Estimator(source("print(open('/tmp/made').read())"), entry_script="train.py")
    estimator.run_config.environment.docker.base_dockerfile = f"FROM {own_base}\nRUN echo made $WORD > /tmp/made"
    first = estimator.submit()
    stale = finish(first)["ranIn"]["imageId"]
    engine.docker("build", "--quiet", f"--tag={own_base}", "-", input=f"FROM {own_base}\nENV WORD=again")
    second = estimator.submit()
    finish(second)
    engine.docker("image", "rm", stale)
    assert "made\n" in logs(first, rank=0) and "made again" in logs(second, rank=0)


def test_a_broken_dockerfile_fails_the_run_with_its_output(source, docker):
    estimator = Estimator(source(), entry_script="train.py")
    estimator.run_config.environment.docker.base_dockerfile = f"FROM {docker}\nRUN echo no $((6 * 7)); exit 3"
    assert "no 42" in failure(estimator.submit())


def test_a_missing_image_is_not_pulled(source, docker):
    with pytest.raises(BuildError, match=r"ESTIMATORS_PULL\) is 'never'"):
        Estimator(source(), entry_script="train.py", custom_docker_image="estimators-test/absent:1").submit()


def test_a_remote_engine_is_not_contacted_and_the_job_falls_back(source, monkeypatch):
    monkeypatch.setenv("DOCKER_HOST", "tcp://engine.invalid:2375")
    with pytest.warns(EstimatorWarning, match="Running on the host.*engine is on another machine"):
        run = Estimator(source(), entry_script="train.py").submit()
    assert finish(run)["ranIn"]["image"] is None


@pytest.fixture
def exported(source, own_cache, tmp_path):
    """An export with packages from conda, from PyPI, from a local wheel and from a local folder."""
    listed = [
        "python=3.8.13",
        "openmpi=4.1",
        "mpi4py",
        {"pip": ["six==1.12.0", "./wheels/tiny-1.0-py3-none-any.whl", "./mine"]},
    ]
    folder = source(
        TWO_RANKS + "    import mine\n", {"conda.yml": json.dumps({"dependencies": listed, "variables": {"ODD": ODD}})}
    )
    wheel(folder / "wheels", "tiny", command="tiny")
    project(folder / "mine", "mine", "1.0")
    command("env", "export", folder / "conda.yml", "exported")
    for name in ("wheels", "mine"):
        shutil.rmtree(folder / name)
    return tmp_path / "exported"


def test_the_exported_conda_file_works_with_micromamba(exported, tmp_path):
    assert "--force" in command("env", "export", "python-3.8", "exported", status=1).stderr
    Conda(load_settings()).install([micromamba(host_platform())], tmp_path / "tool", host_platform())
    tool = [tmp_path / "tool/bin/micromamba", "--root-prefix", support.DOWNLOADS / "micromamba"]
    create = [*tool, "create", "--yes", "--prefix", tmp_path / "env", "--file", "environment.yml"]
    result = subprocess.run(create, cwd=exported, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout + result.stderr
    launch = [*tool, "run", "--prefix", tmp_path / "env", "python", tmp_path / "src/train.py"]
    assert "sum 1 1.12.0" in subprocess.check_output(launch, text=True, env=os.environ | {"OMPI_MCA_plm": "isolated"})


@pytest.mark.slow
def test_the_exported_dockerfile_builds_and_runs_two_ranks(exported, image_name, docker, tmp_path):
    if bundle := ca_bundle():
        shutil.copy(bundle, exported / "ca-bundle.crt")
    build = ["docker", "build", "--network=host", "--force-rm", f"--build-arg=DEBIAN_IMAGE={docker}", exported]
    try:
        # The first stage is named only so that it can be removed.
        for options in ([f"--tag={image_name}-stage", "--target=conda-environment"], [f"--tag={image_name}"]):
            result = subprocess.run([*build, *options], capture_output=True, text=True, check=False)
            assert result.returncode == 0, result.stdout + result.stderr
        run_two_ranks(tmp_path / "src", image_name)
    finally:
        subprocess.run(["docker", "image", "rm", f"{image_name}-stage"], capture_output=True, check=False)


def test_an_export_holds_local_wheels_and_no_password(server, own_cache, tmp_path):
    wheel(server.folder / "private/simple/tiny", "tiny")
    Path("requirements.txt").write_text(f"-i {server.private}/simple\n-f wheels\ntiny\nnear")
    near = wheel(tmp_path / "wheels", "near")
    command("env", "export", "requirements.txt")
    assert f"--index-url {server.url}/private/simple" in (tmp_path / "exported/requirements.txt").read_text()
    assert (tmp_path / "exported/packages" / near.name).read_bytes() == near.read_bytes()
    assert leaks(tmp_path / "exported") == []


def test_a_value_with_a_line_break_cannot_enter_a_dockerfile():
    with pytest.raises(ConfigurationError, match="'A' cannot be kept in an image"):
        layers.env_instruction({"A": "x\nRUN false"})
