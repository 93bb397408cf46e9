"""What an estimator's parameters become, and which are refused."""

import inspect
import subprocess
import sys
import warnings
from pathlib import Path

import pytest

from estimators import (
    Chainer,
    ConfigurationError,
    Environment,
    Estimator,
    EstimatorError,
    EstimatorWarning,
    Mpi,
    MpiConfiguration,
    UnsupportedError,
    Workspace,
    _FrameworkBaseEstimator,
)
from tests.support import finish


def chainer(folder, **parameters):
    return Chainer(**{"source_directory": folder, "entry_script": "train.py", **parameters})


def test_constants_and_versions(source):
    assert (Chainer.FRAMEWORK_NAME, Chainer.DEFAULT_VERSION) == ("Chainer", "5.1.0")
    assert Chainer.get_supported_versions() == ["5.1.0", "6.7.0", "7.0.0", "7.8.1"]
    assert chainer(source()).framework_version == "5.1.0"
    assert chainer(source(), framework_version="latest").framework_version == "7.8.1"


@pytest.mark.parametrize("version", Chainer.get_supported_versions())
def test_chainer_has_mpi4py_and_no_horovod(source, version):
    listed = chainer(source(), framework_version=version).conda_dependencies
    assert "mpi4py" in listed.conda_packages
    assert not any("horovod" in text for text in listed.pip_packages)


def test_script_params_keep_falsy_values_and_make_bare_flags(source):
    given = {"--fast": "", "--n": 0, "--aug": False, "--none": None, "--layers": [64, "", 32]}
    arguments = chainer(source(), script_params=given).plan().job.roles[0].arguments
    assert arguments == ["--fast", "--n", "0", "--aug", "False", "--none", "--layers", "64", "32"]


@pytest.mark.parametrize(
    ("parameters", "launcher", "ranks"),
    [
        ({}, "single", 1),
        ({"process_count_per_node": 3}, "mpi", 3),
        ({"distributed_training": Mpi()}, "mpi", 1),
        ({"distributed_training": MpiConfiguration(process_count_per_node=4)}, "mpi", 4),
    ],
)
def test_counts_choose_the_launcher(source, parameters, launcher, ranks):
    job = chainer(source(), **parameters).plan().job
    assert (job.launcher, job.world_size) == (launcher, ranks)


DEPRECATED = [
    ("distributed_backend", "mpi", "distributed_training", lambda job: job.launcher == "mpi"),
    ("custom_docker_base_image", "team/old:1", "custom_docker_image", lambda job: job.container.image == "team/old:1"),
    ("conda_dependencies_file_path", "env.yml", "conda_dependencies_file", lambda job: job.packages.conda == ["scipy"]),
    ("pip_requirements_file_path", "req.txt", "pip_requirements_file", lambda job: "tqdm" in job.packages.pip),
]


@pytest.mark.parametrize(("old", "value", "new", "took_effect"), DEPRECATED)
def test_a_deprecated_parameter_works_and_warns_at_the_callers_line(source, old, value, new, took_effect):
    folder = source(files={"env.yml": "dependencies: [scipy]", "req.txt": "tqdm"})
    with pytest.warns(FutureWarning, match=f"{old} is deprecated: use {new}") as caught:
        estimator, line = Chainer(folder, entry_script="train.py", **{old: value}), inspect.currentframe().f_lineno
    assert (caught[0].filename, caught[0].lineno) == (__file__, line)
    assert took_effect(estimator.plan().job)


def test_a_deprecation_is_visible_by_default_outside_main(source):
    source(files={"../driver.py": "from estimators import Estimator\nEstimator('src', distributed_backend='mpi')"})
    result = subprocess.run([sys.executable, "-c", "import driver"], capture_output=True, text=True, check=True)
    assert "driver.py:2: DeprecatedParameterWarning: distributed_backend" in result.stderr


def test_optimized_mode_changes_nothing(source):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert chainer(source(), _enable_optimized_mode=True).plan().job == chainer(source()).plan().job


@pytest.mark.parametrize(
    ("parameters", "problem", "remedy"),
    [
        ({"entry_script": "trian.py"}, "entry_script 'trian.py'", "train.py"),
        ({"entry_script": None}, "entry_script is missing", "Python file"),
        ({"entry_script": "../train.py"}, "entry_script", "move the script"),
        ({"source_directory": "nowhere"}, "source_directory 'nowhere'", "folder"),
        ({"framework_version": "7.0"}, "framework_version '7.0'", "'7.0.0'"),
        ({"framework_version": 7.0}, "framework_version 7.0", "strings"),
        ({"node_count": 0}, "node_count cannot be 0", "1 or more"),
        ({"process_count_per_node": 0}, "process_count_per_node cannot be 0", "1 or more"),
        ({"process_count_per_node": True}, "process_count_per_node", "whole number"),
        ({"process_count_per_node": "2"}, "process_count_per_node", "whole number"),
        ({"distributed_training": Mpi(0)}, "process_count_per_node cannot be 0", "1 or more"),
        ({"shm_size": "lots"}, "shm_size cannot be 'lots'", "'2g'"),
        ({"shm_size": "0g"}, "shm_size", "'2g'"),
        ({"max_run_duration_seconds": float("nan")}, "max_run_duration_seconds", "above 0"),
        ({"pip_packages": ["numpy==1.16.0", "NumPy>=1.17"]}, "'numpy==1.16.0' (pip_packages)", "Keep one"),
        ({"pip_packages": ["numpy==1.17.0"], "conda_packages": ["numpy=1.16"]}, "(conda_packages)", "Keep one"),
        ({"pip_packages": ["numpy=1.16"]}, "pip_packages", "'=='"),
        ({"environment_variables": {"A=B": "1"}}, "environment_variables", "mapping"),
        ({"script_params": {"--a": "x\0"}}, "script_params", "dict"),
        ({"custom_docker_image": "--privileged"}, "custom_docker_image", "image name"),
        ({"script_params": {"--out": Path("/nonexistent/out")}}, "/nonexistent/out", "outputs/"),
        ({"outputs": ["*.npz"]}, "outputs", "no patterns"),
        ({"outputs": ["../up"]}, "outputs", "inside the working folder"),
        ({"user_managed": True, "pip_packages": ["tqdm"]}, "user_managed", "yourself"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(source, workspace, monkeypatch, parameters, problem, remedy):
    monkeypatch.setenv("ESTIMATORS_CACHE", str(workspace.path / "cache"))
    with pytest.raises(ConfigurationError) as caught:
        chainer(source(), **parameters).submit()
    assert problem in caught.value.message
    assert remedy in caught.value.hint
    assert not workspace.path.exists()


@pytest.mark.parametrize(("name", "value"), [("compute_target", "cluster"), ("vm_size", "NC7")])
def test_an_unknown_target_or_size_is_configured_and_then_refused_at_submission(source, workspace, name, value):
    estimator = chainer(source(), **{name: value})
    with pytest.raises(UnsupportedError, match=name):
        estimator.submit()
    assert not workspace.path.exists()


@pytest.mark.parametrize(
    ("parameters", "named"),
    [
        ({"vm_priority": "lowpriority"}, "vm_priority"),
        ({"vm_size": "NC6", "compute_target": "local"}, "vm_size"),
        ({"use_docker": False, "shm_size": "8g"}, "shm_size"),
    ],
)
def test_a_parameter_with_no_effect_says_so(source, parameters, named):
    (warning,) = chainer(source(), **parameters).plan().warnings
    assert warning.startswith(f"{named} has no effect")


def test_environment_definition_wins_and_says_over_what(source):
    with pytest.warns(EstimatorWarning, match="shm_size, pip_packages"):
        estimator = chainer(source(), environment_definition=Environment("e"), pip_packages=["tqdm"], shm_size="1g")
    job = estimator.plan().job
    assert (job.packages.pip, job.container) == ([], None)


def test_edits_count_until_submission(source):
    estimator = chainer(source(files={"other.py": "pass"}))
    estimator.conda_dependencies.add_pip_package("tqdm")
    estimator.conda_dependencies.remove_pip_package("scikit-learn")
    estimator.run_config.environment_variables["SEED"] = 1
    estimator._estimator_config.mpi.process_count_per_node = 3
    estimator.script_run_config.script = "other.py"
    job = estimator.plan().job
    assert job.packages.pip == ["chainer==5.1.0", "tqdm"]
    assert (job.variables, job.world_size, job.roles[0].script) == ({"SEED": "1"}, 3, "other.py")


def test_a_relative_source_survives_a_change_of_folder(source, monkeypatch):
    folder = source()
    estimator = chainer("src")
    monkeypatch.chdir("/")
    assert estimator.plan().source.root == folder


def test_a_users_own_framework_is_a_subclass_and_one_file(source):
    entry = "conda: [python=3.8.13]\npip: [six==1.16.0]\nvariables: {FLAVOUR: mine}\n"
    script = """
        import os, six
        from estimators import Run
        Run.get_context().log("seen", six.__version__ + " " + os.environ["FLAVOUR"])
    """

    class Six(_FrameworkBaseEstimator):
        FRAMEWORK_NAME = "Six"
        DEFAULT_VERSION = "1.16"
        ENVIRONMENTS_DIRECTORY = source(files={"six-1.16.yml": entry}, name="catalogue")

    assert Six.get_supported_versions() == ["1.16"]
    run = Six(source(script), entry_script="train.py", use_docker=False).submit()
    finish(run)
    assert run.get_metrics() == {"seen": "1.16.0 mine"}


def test_a_subclass_with_no_file_is_told_what_to_add(source):
    class Lost(_FrameworkBaseEstimator):
        FRAMEWORK_NAME = "Lost"

    with pytest.raises(EstimatorError, match=r"lost-VERSION\.yml(.|\n)*ENVIRONMENTS_DIRECTORY"):
        Lost(source())


def test_the_plain_estimator_has_no_framework_version(source):
    assert "framework_version" not in inspect.signature(Estimator).parameters
    with pytest.raises(TypeError, match="unexpected keyword argument 'framework_version'"):
        Estimator(source(), framework_version="1.0")


def test_the_import_loads_no_other_library():
    code = "import sys; before = set(sys.modules); from estimators import Chainer; print(*set(sys.modules) - before)"
    loaded = {name.split(".")[0] for name in subprocess.check_output([sys.executable, "-c", code], text=True).split()}
    assert loaded - sys.stdlib_module_names == {"estimators"}


def test_edits_to_the_list_survive_edits_to_the_fields(source):
    estimator = chainer(source())
    estimator.conda_dependencies.add_pip_package("tqdm")
    estimator.conda_dependencies.remove_pip_package("scikit-learn")
    python = estimator.run_config.environment.python
    python.conda_packages = ["scipy"]
    python.pip_packages.append("rich")
    python.catalogue_entry = "chainer-7.0.0"
    packages = estimator.plan().job.packages
    assert (sorted(packages.pip), "scipy" in packages.conda) == (["chainer==7.0.0", "rich", "tqdm"], True)


def test_edits_to_the_lists_variables_survive_edits_to_the_fields(source):
    estimator = chainer(source())
    estimator.conda_dependencies.variables["SEED"] = "1"
    estimator.run_config.environment.python.pip_packages = ["rich"]
    assert estimator.plan().job.variables["SEED"] == "1"


def test_edits_to_the_lists_variables_survive_edits_to_its_file(source):
    text = "dependencies: [python=3.8]\nvariables: {GONE: a, MINE: a, THEIRS: a}"
    folder = source(files={"conda.yml": text})
    estimator = chainer(folder, conda_dependencies_file="conda.yml")
    del estimator.conda_dependencies.variables["GONE"]
    estimator.conda_dependencies.variables["MINE"] = "b"
    (folder / "conda.yml").write_text(text.replace("THEIRS: a", "THEIRS: c"))
    assert estimator.conda_dependencies.variables == {"MINE": "b", "THEIRS": "c"}


def test_a_path_argument_is_mounted_unless_the_working_folder_has_it(source):
    folder = source(files={".amlignore": "data/", "data/big": "", "small": "", "outputs/old": ""})
    paths = [Path("small"), Path("data/big"), Path("outputs"), Path("result/new")]
    job = chainer(folder, script_params={"--paths": paths}).plan().job
    assert job.roles[0].arguments == ["--paths", "small", "$ESTIMATORS_INPUT_0", "outputs", "result/new"]
    assert job.inputs == {"ESTIMATORS_INPUT_0": str(folder / "data/big")}


def test_a_workspace_cannot_be_the_source(source):
    with pytest.raises(ConfigurationError, match="is also source_directory"):
        chainer(source()).submit(workspace=Workspace(path=source()))
