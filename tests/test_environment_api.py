"""Making, registering and saving an Environment."""

import inspect
import json
from pathlib import Path

import pytest

from estimators import (
    Chainer,
    CondaDependencies,
    ConfigurationError,
    ContainerRegistry,
    Environment,
    Estimator,
    EstimatorWarning,
    Workspace,
    WorkspaceError,
)
from tests.environment_support import PASSWORD, leaks, wheel
from tests.support import finish, logs

METHODS = "from_conda_specification from_pip_requirements from_dockerfile from_docker_image register get list clone"
METHODS += " save_to_directory load_from_directory label add_private_pip_wheel"


def with_pip(name, *packages):
    environment = Environment(name)
    environment.python.conda_dependencies = CondaDependencies.create(pip_packages=packages, python_version="3.8.13")
    return environment


def job_of(environment, folder):
    return Estimator(folder, entry_script="train.py", environment_definition=environment).plan().job


def test_signatures_are_sdk_v1s(shared):
    recorded = json.loads((shared / "azureml/api.json").read_text())["Environment"]["methods"]
    for name in METHODS.split():
        parameters = inspect.signature(getattr(Environment(), name)).parameters.values()
        ours = ", ".join(str(parameter.replace(annotation=parameter.empty)) for parameter in parameters)
        assert f"({ours})" == recorded[name].removeprefix("staticmethod ")


def test_from_pip_requirements():
    Path("requirements.txt").write_text("--pre\nsix\n")
    listed = Environment.from_pip_requirements("mine", "requirements.txt", pip_version="21.3").python.conda_dependencies
    assert listed.as_dict()["dependencies"] == ["python=3.8.13", "pip=21.3", {"pip": ["--pre", "six"]}]


def test_an_image_is_user_managed_unless_packages_are_given(source):
    Path("Dockerfile").write_text("FROM team/base:1")
    Path("requirements.txt").write_text("six")
    job = job_of(Environment.from_dockerfile("mine", "Dockerfile"), source())
    assert (job.packages, job.container.dockerfile) == (None, "FROM team/base:1\n")
    job = job_of(Environment.from_docker_image("mine", "team/base:1", pip_requirements="requirements.txt"), source())
    assert (job.packages.pip, job.container.image) == (["six"], "team/base:1")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Environment.from_conda_specification("a", "absent.yml"), "file_path: cannot read"),
        (lambda: Environment.from_pip_requirements("a", None), "file_path cannot be None"),
        (lambda: Environment.from_dockerfile("a", "absent"), "dockerfile: cannot read"),
        (lambda: Environment.from_docker_image("a", "--privileged"), "an image name"),
        (lambda: Environment.from_docker_image("a", "b", None, "c.yml", "r.txt"), "cannot go with"),
        (lambda: Environment.load_from_directory("."), "has no azureml_environment.json"),
        (lambda: Environment().register(Workspace()), "needs a name"),
        (lambda: Environment("a").register("workspace"), "Give a Workspace"),
        (lambda: Environment.get(Workspace(), "a", 1, "best"), "cannot go with"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(ConfigurationError, match=message):
        call()


def test_registering_adds_a_version_only_for_a_change(workspace):
    first = with_pip("my env", "six").register(workspace)
    assert first.version == Environment.get(workspace, "my env").register(workspace).version == "1"
    first.python.conda_dependencies.add_pip_package("tabulate")
    assert first.register(workspace).version == "2"
    assert Environment.get(workspace, "my env", version=1).python.conda_dependencies.pip_packages == ["six"]
    assert {name: each.version for name, each in Environment.list(workspace).items()} == {"my env": "2"}
    with pytest.raises(WorkspaceError, match="Did you mean 'my env'"):
        Environment.get(workspace, "my-env")


def test_one_whose_wheel_is_gone_does_not_hide_the_others(workspace, tmp_path):
    file = wheel(tmp_path, "tiny")
    with_pip("broken", str(file)).register(workspace)
    with_pip("whole", "six").register(workspace)
    file.unlink()
    with pytest.warns(EstimatorWarning, match="'broken' cannot be loaded.*does not exist"):
        assert list(Environment.list(workspace)) == ["whole"]


def test_a_label_names_one_version(workspace):
    for package in ("six", "tabulate"):
        with_pip("mine", package).register(workspace)
    for version in ("2", "1"):
        Environment.label(workspace, "mine", version, ["best"])
        assert Environment.get(workspace, "mine", label="best").version == version
    with pytest.raises(WorkspaceError, match="Its labels are latest, best"):
        Environment.get(workspace, "mine", label="worst")


def test_a_clone_is_apart_from_its_original(workspace):
    original = with_pip("mine", "six").register(workspace)
    clone = original.clone("yours")
    clone.python.conda_dependencies.add_pip_package("tabulate")
    assert (clone.name, clone.version) == ("yours", None)
    assert original.python.conda_dependencies.pip_packages == ["six"]


@pytest.mark.parametrize("registered", [True, False])
def test_what_is_kept_makes_the_same_job_once_its_files_are_gone(source, workspace, registered):
    folder = source(files={"requirements.txt": "tabulate", "Dockerfile": "FROM team/base:1\nENV A=é\n"})
    environment = Chainer(folder, pip_requirements_file="requirements.txt", as_of="2020-01-01").run_config.environment
    environment.name, environment.environment_variables = "mine", {"SEED": "1.10"}
    environment.docker.base_dockerfile, environment.docker.shm_size = "Dockerfile", "1g"
    before = job_of(environment, folder)
    environment.register(workspace) if registered else environment.save_to_directory("saved")
    for name in ("requirements.txt", "Dockerfile"):
        (folder / name).unlink()
    kept = Environment.get(workspace, "mine") if registered else Environment.load_from_directory("saved")
    assert job_of(kept, folder) == before


def test_saving_overwrites_only_when_told():
    with_pip("mine", "six").save_to_directory("saved")
    with pytest.raises(ConfigurationError, match="overwrite=True"):
        with_pip("mine", "tabulate").save_to_directory("saved")
    with_pip("mine", "tabulate").save_to_directory("saved", overwrite=True)
    assert Environment.load_from_directory("saved").python.conda_dependencies.pip_packages == ["tabulate"]


def test_no_password_is_kept(workspace, tmp_path):
    environment, login = with_pip("mine", f"-i https://me:{PASSWORD}@index.invalid/simple", "six"), ContainerRegistry()
    login.username, login.password = "me", PASSWORD
    environment.docker.base_image_registry = login
    with pytest.warns(EstimatorWarning, match="is not saved"):
        registered = environment.register(workspace)
    with pytest.warns(EstimatorWarning, match="is not saved"):
        environment.save_to_directory("saved")
    assert leaks(workspace.path, tmp_path / "saved") == []
    assert registered.docker.base_image_registry.password == PASSWORD


def test_a_registered_environment_with_a_private_wheel_runs(source, workspace, tmp_path):
    file = wheel(tmp_path, "tiny", "4.2")
    url = Environment.add_private_pip_wheel(workspace, file)
    with pytest.raises(WorkspaceError, match="exist_ok=True"):
        Environment.add_private_pip_wheel(workspace, file)
    file.unlink()
    with_pip("mine", url).register(workspace)
    folder = source("import tiny; print('tiny', tiny.VALUE)")
    run = Estimator(folder, entry_script="train.py", environment_definition=Environment.get(workspace, "mine")).submit()
    finish(run)
    assert "tiny 4.2" in logs(run)
