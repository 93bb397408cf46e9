"""Run configurations as files."""

import json
from pathlib import Path

import jsonschema
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from ruamel.yaml import YAML

from estimators import (
    Chainer,
    CondaDependencies,
    ConfigurationError,
    DockerConfiguration,
    Environment,
    EstimatorWarning,
    MpiConfiguration,
    RunConfiguration,
    ScriptRunConfig,
)
from estimators.config.schema import run_configuration_schema
from tests.support import ROOT, SAMPLE

EXAMPLES = sorted((ROOT / "run_configs").glob("*.yml"))
SCHEMA = json.loads((ROOT / "run_configs/schema.json").read_text())
COMMENTED = """\
# About this job.
sourceDirectory: src  # beside this file
script: train.py
arguments:
  - --lr  # the rate
  - 1e-3
mpi:
  # One for each core.
  processCountPerNode: 2  # for now
environmentVariables:
  MODE: 'fast'  # or slow
"""


def written(text, name="job.yml"):
    Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return Path(name)


def test_the_shipped_schema_is_current():
    assert run_configuration_schema() == SCHEMA, "run `make schema`"


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.name)
def test_an_example_meets_the_schema_and_plans(example):
    jsonschema.validate(YAML(typ="safe").load(example), SCHEMA)
    assert ScriptRunConfig.load(example).plan().warnings == []


@pytest.mark.parametrize("document", [{"nodeCount": 0}, {"docker": {"shmSize": "lots"}}, {"scirpt": "a.py"}])
def test_the_schema_refuses_what_the_loader_refuses(document):
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(document, SCHEMA)
    with pytest.raises(ConfigurationError):
        RunConfiguration.load(written(json.dumps(document)))


def test_the_example_file_is_the_python_call():
    call = Chainer(SAMPLE, entry_script="train.py", process_count_per_node=2, framework_version="7.0.0", shm_size="1g")
    from_file = ScriptRunConfig.load(ROOT / "run_configs/chainer_mpi.yml")
    assert from_file.plan().to_dict() == call.plan().to_dict()


def test_saving_an_unchanged_file_changes_no_byte(source):
    source()
    RunConfiguration.load(written(COMMENTED)).save()
    assert Path("job.yml").read_text() == COMMENTED


def test_saving_edits_keeps_the_comments(source):
    source()
    configuration = RunConfiguration.load(written(COMMENTED))
    configuration.mpi.process_count_per_node = 4
    configuration.arguments += ["--epochs", 3]
    configuration.environment_variables["SEED"] = "1"
    Path("elsewhere").mkdir()
    configuration.save("elsewhere/copy.yml")
    text = Path("elsewhere/copy.yml").read_text()
    for comment in ("About this job", "beside this file", "the rate", "One for each core", "for now", "or slow"):
        assert f"# {comment}" in text
    job = ScriptRunConfig.load("elsewhere/copy.yml").plan().job
    assert (job.world_size, job.roles[0].arguments) == (4, ["--lr", "1e-3", "--epochs", "3"])
    assert job.variables == {"MODE": "fast", "SEED": "1"}


def edited(estimator):
    estimator.conda_dependencies.add_pip_package("six")
    return estimator


@pytest.mark.parametrize("change", [lambda estimator: estimator, edited])
@pytest.mark.parametrize(
    "parameters",
    [
        {"pip_packages": ["tqdm"], "pip_requirements_file": "req.txt", "script_params": {"--on": True, "--x": 0.1}},
        {"conda_dependencies_file": "env.yml", "use_docker": False, "max_run_duration_seconds": 60},
        {"custom_docker_image": "team/image:1", "process_count_per_node": 2, "outputs": ["result"]},
    ],
)
def test_an_estimator_saved_and_loaded_is_the_same_job(source, parameters, change):
    folder = source(files={"req.txt": "pandas", "env.yml": "dependencies: [python=3.9]"})
    estimator = change(Chainer(folder, entry_script="train.py", **parameters))
    estimator.script_run_config.save("configs/job.yml")
    jsonschema.validate(YAML(typ="safe").load(Path("configs/job.yml")), SCHEMA)
    assert ScriptRunConfig.load("configs/job.yml").plan().job == estimator.plan().job


@pytest.mark.parametrize("separate", [False, True])
def test_a_project_keeps_configurations_by_name(source, separate):
    folder = source()
    packages = CondaDependencies.create(conda_packages=["scipy"], python_version="3.9")
    RunConfiguration("train.py", conda_dependencies=packages).save(folder, "mine", separate_environment_yaml=separate)
    assert (folder / ".azureml/environment.yml").exists() == separate
    loaded = RunConfiguration.load(folder, "mine")
    assert loaded.environment.python.conda_dependencies.conda_packages == ["python=3.9", "scipy"]
    assert loaded.source_directory == str(folder)
    RunConfiguration.delete(folder, "mine")
    assert not (folder / ".azureml/mine").exists()


def test_a_password_is_not_saved():
    configuration = RunConfiguration()
    configuration.environment.docker.base_image_registry.password = "hunter2"
    with pytest.warns(EstimatorWarning, match="password is not saved"):
        configuration.save("job.yml")
    assert "hunter2" not in Path("job.yml").read_text() + repr(configuration)


def test_scalars_keep_their_spelling(source):
    source()
    file = written("{sourceDirectory: src, script: train.py, arguments: [1.10, 007, 1e-3, true, no, 2020-01-02, 1_0]}")
    arguments = ScriptRunConfig.load(file).plan().job.roles[0].arguments
    assert arguments == ["1.10", "007", "1e-3", "true", "no", "2020-01-02", "1_0"]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.text(st.characters(exclude_characters="\0", exclude_categories=["Cs"])), max_size=4))
def test_any_arguments_survive_a_file(arguments):
    Path("job.yml").unlink(missing_ok=True)
    RunConfiguration(arguments=arguments).save("job.yml")
    assert RunConfiguration.load("job.yml").arguments == arguments


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=300)
@given(
    st.lists(
        st.sampled_from(
            [
                *("script", "arguments", "mpi", "docker", "environment", "python", "condaDependencies", "nodeCount"),
                *("sourceDirectory", ": ", ": ", "\n", "\n  ", "- ", "[", "]", "{", "}", ",", "&a ", "*a", "<<"),
                *("!!set ", "!!binary ", "!x ", "? ", "1", "x", "~", "'", "\t", "\x01", "---\n", "%YAML 9.9\n"),
            ]
        ),
        max_size=10,
    )
)
def test_any_text_is_read_or_refused_clearly(pieces):
    try:
        RunConfiguration.load(written("".join(pieces)))
    except ConfigurationError as error:
        assert error.hint


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: text.encode("utf-16-be"),
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "  \n\n"),
        lambda text: text.replace("processCountPerNode", "PROCESS_COUNT_PER_NODE").replace("script:", "Script :"),
        lambda text: text.replace("src", ".\\src\\").replace("train.py", ".\\train.py"),
    ],
)
def test_a_file_means_the_same_however_it_was_saved(source, resave):
    source()
    clean = ScriptRunConfig.load(written(COMMENTED)).plan().job
    assert ScriptRunConfig.load(written(resave(COMMENTED))).plan().job == clean


ALIAS_BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 40))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("script: a.py\nnodeCuont: 2\n", "line 2: unknown key 'nodeCuont'.\nHint: Did you mean 'nodeCount'"),
        ("script: a.py\ndocker:\n  shmSize: lots\n", "line 3: shmSize cannot be 'lots'"),
        ("script: a.py\nmpi: 2\n", "line 2: mpi cannot be 2"),
        ("nodeCount: 1\nnode_count: 2\n", "line 2: 'node_count' repeats 'nodeCount'"),
        ("script: a.py\nscript: b.py\n", "line 2 is not valid YAML"),
        ("mpi:\n\tprocessCountPerNode: 2\n", "line 2 is not valid YAML"),
        ("script: a.py\n# café\n".encode("latin-1"), "line 2 is not UTF-8"),
        ("sourceDirectory: nope\n", "line 1: sourceDirectory"),
        ("docker: {shmSize: 2}\n", "shmSize cannot be 2"),
        ("%YAML 1.3\n---\nscript: a.py\n", "not valid YAML"),
        ("? {a: [1]}\n: 1\n", "not valid YAML"),
        ("- a list\n", "does not hold a mapping"),
        ("arguments: " + "[" * 5000, "too large or too deep"),
        ("arguments: &loop [*loop]", "too large or too deep"),
        pytest.param(ALIAS_BOMB, "too large or too deep", id="aliases"),
        pytest.param("#" * 2**21, "limit of 1 MiB", id="size"),
    ],
)
def test_a_bad_file_is_refused_with_its_line(text, message):
    with pytest.raises(ConfigurationError, match=r"job\.yml") as caught:
        RunConfiguration.load(written(text))
    assert message in str(caught.value)


def test_a_misspelt_attribute_is_noticed():
    with pytest.warns(EstimatorWarning, match="Did you mean 'node_count'"):
        RunConfiguration().nodecount = 2


def test_script_run_config_takes_its_parts(source):
    environment = Environment("mine")
    config = ScriptRunConfig(
        source(),
        "train.py",
        ["--n", 1],
        environment=environment,
        distributed_job_config=MpiConfiguration(process_count_per_node=2),
        docker_runtime_config=DockerConfiguration(use_docker=True, shm_size="4g"),
    )
    environment.environment_variables["LATE"] = "yes"
    job = config.plan().job
    assert (job.world_size, job.container.shm_size, job.variables) == (2, "4g", {"LATE": "yes"})
    assert job.packages.conda == ["python=3.8.13", "openmpi=4.1"]
    assert job.time_limit == 2592000


def test_two_configs_can_share_one_run_configuration(source):
    folder, common = source(files={"other.py": ""}), RunConfiguration()
    first, second = (ScriptRunConfig(folder, name, run_config=common) for name in ("train.py", "other.py"))
    common.max_run_duration_seconds = 5
    third = ScriptRunConfig(
        folder, "train.py", run_config=common, compute_target="local", max_run_duration_seconds=None
    )
    common.environment_variables["LATE"] = "yes"
    assert (third.plan().job.variables, third.plan().job.time_limit) == ({"LATE": "yes"}, None)
    jobs = [config.plan().job for config in (first, second)]
    assert [(job.roles[0].script, job.time_limit) for job in jobs] == [("train.py", 5), ("other.py", 5)]


def test_a_flag_joined_to_its_value_is_kept_and_noticed(source):
    plan = ScriptRunConfig(source(), "train.py", ["--title", "two words", "--x 3"]).plan()
    assert plan.job.roles[0].arguments == ["--title", "two words", "--x 3"]
    (warning,) = plan.warnings
    assert "'--x 3' looks like a flag joined to its value" in warning


@pytest.mark.parametrize("number", ["1e3", "1_000", "1000.00"])
def test_a_number_is_a_number_however_it_is_spelt(number):
    loaded = RunConfiguration.load(written(f"maxRunDurationSeconds: {number}\nnodeCount: {number}"))
    assert (loaded.max_run_duration_seconds, loaded.node_count) == (1000, 1000)


def test_json_escapes_are_joined():
    assert RunConfiguration.load(written(json.dumps({"arguments": ["🚀"]}))).arguments == ["🚀"]


def test_a_separate_environment_leaves_the_users_conda_file_alone():
    conda_file = written("name: mine\ndependencies: [numpy]\n", "environment.yml")
    configuration = RunConfiguration()
    configuration.environment.name = "saved"
    configuration.save("job.yml", separate_environment_yaml=True)
    assert conda_file.read_text() == "name: mine\ndependencies: [numpy]\n"
    assert RunConfiguration.load("job.yml").environment.name == "saved"
