"""What a job that was written for SDK v1 finds, and what its description becomes."""

import json
import pickle
import warnings
from pathlib import Path

import pytest

from estimators import (
    DEFAULT_CPU_IMAGE,
    CondaDependencies,
    Dataset,
    Environment,
    Estimator,
    Model,
    PromoteHeadersBehavior,
    ScriptRunConfig,
    SKLearn,
)
from estimators.config.curated import curated_names
from estimators.runs.known_causes import hint_for
from tests.legacy_support import drive
from tests.support import finish, logs, plain, two_ranks


@pytest.fixture
def shim(monkeypatch):
    monkeypatch.setenv("ESTIMATORS_SHIMS", "azureml,joblib,numpy_aliases")


def job_of(environment, folder):
    return ScriptRunConfig(folder, "train.py", environment=environment).plan().job


def test_a_job_on_python_3_6_has_its_workspace_by_the_old_names(shim, docker, source, workspace):
    script = """
        import json, os
        from azureml.core import Dataset, Datastore, Environment, Experiment, Model, Run, Workspace
        from azureml.core.authentication import MsiAuthentication
        from azureml.core.run import _OfflineRun
        from azureml.core.webservice import AciWebservice
        from azureml.exceptions import UserErrorException

        run = Run.get_context()
        ws = run.experiment.workspace
        assert isinstance(run, Run) and not isinstance(run, _OfflineRun) and isinstance(ws, Workspace)
        assert Workspace(ws.subscription_id, ws.resource_group, ws.name, auth=MsiAuthentication()) is ws
        assert Run(Experiment(ws, os.environ["AZUREML_ARM_PROJECT_NAME"]), os.environ["AZUREML_RUN_ID"]) is run
        assert Dataset.get_by_name(ws, "my files").to_path() == ["/a.csv"] == ws.datasets["my files"].to_path()
        assert os.listdir(run.input_datasets["files"]) == ["a.csv"]
        assert open(Model.get_model_path("base")).read() == "x\\n1\\n"
        store = Datastore.get(ws, ws.get_default_datastore().name)
        assert Dataset.File.from_files((store, "in/*.csv")).to_path() == ["/a.csv"]
        assert store.download("/tmp/" + os.environ["RANK"], prefix="in") == 1
        for use in (lambda: Environment("a"), Model.deploy, lambda: store.upload(".")):
            try:
                use()
            except UserErrorException as error:
                print(error.message)
        run.log("variables", {name: value for name, value in os.environ.items() if name.startswith("AZ")})
        print("I am", os.environ["AZ_BATCHAI_TASK_INDEX"])
        if os.environ["RANK"] == "0":
            open("outputs/new", "w").close()
            Model.register(ws, "outputs/new", "tuned")
    """
    source(files={"a.csv": "x\n1\n"}, name="data")
    stored = workspace.get_default_datastore().upload_files(["data/a.csv"], target_path="in")
    files = Dataset.File.from_files(stored).register(workspace, "my files")
    Model.register(workspace, "data/a.csv", "base")
    run = two_ranks(source(script), inputs=[files.as_named_input("files").as_mount()]).submit("my experiment")
    finish(run)
    variables = run.get_metrics(rank=1)["variables"]
    assert variables["AZ_BATCHAI_PYTORCH_INIT_METHOD"] == "tcp://" + variables["AZ_BATCH_MASTER_NODE"]
    assert variables["AZ_BATCH_MASTER_NODE"].split(":")[0] == variables["AZ_BATCHAI_MPI_MASTER_NODE"]
    assert variables["AZUREML_ARM_PROJECT_NAME"] == "my experiment" and workspace.models["tuned"].run_id == run.id
    for words in ("Environment cannot be used in a job", "leaves out deployment", "cannot upload to a datastore"):
        assert words in logs(run, 0)
    assert "azureml-logs/70_driver_log_rank_1.txt" in run.get_file_names()
    run.download_file("azureml-logs/70_driver_log_1.txt", "log")
    assert "I am 1" in Path("log").read_text()


def test_any_job_can_import_azureml_and_a_moved_one_finds_the_same_names(source, workspace):
    script = """
        from azureml.core import Run
        from estimators import Dataset, Datastore, Experiment
        run = Run.get_context()
        store = Datastore.get_default(run.experiment.workspace)
        run.log("sum", Dataset.Tabular.from_delimited_files([(store, "a.csv")]).to_pandas_dataframe().x.sum())
        print("done")
    """
    workspace.get_default_datastore().upload(source(script, {"a.csv": "x\n1\n2\n"}))
    run = plain("src").submit()
    finish(run)
    assert run.get_metrics() == {"sum": 3} and not any("azureml" in name for name in run.get_file_names())
    run.download_file("azureml-logs/70_driver_log.txt")
    assert "done" in Path("70_driver_log.txt").read_text()


def test_a_job_reads_a_datastore_as_the_client_does(source, workspace):
    script = r"""
        from azureml.core import Dataset, Datastore, Run
        from azureml.data.dataset_type_definitions import PromoteHeadersBehavior as Headers
        run = Run.get_context()
        store = Datastore.get(run.experiment.workspace, "WorkspaceBlobStore")
        def rows(path, **options):
            return Dataset.Tabular.from_delimited_files(path, **options).to_pandas_dataframe().values.tolist()
        assert rows((store, "in/a.csv"), header=Headers.NO_HEADERS) == [["x"], ["1"]]
        assert rows((store, "in"), header=Headers.ONLY_FIRST_FILE_HAS_HEADERS) == [[1], [2]]
        options = dict(encoding="windows1252", separator=r"\t", decimal=",", skip_rows=1)
        assert rows((store, "input.tsv"), **options) == [["a", 1.5]]
        assert Dataset.File.from_files(((store, "in/a.csv"), (store, "in/b.csv"))).to_path() == ["/a.csv", "/b.csv"]
        assert "/in/a.csv" in Dataset.File.from_files(store).to_path()
        assert store.download("outputs", prefix="in/") == 2
    """
    files = {"in/a.csv": "x\n1\n", "in/b.csv": "2\n", "input.tsv": "Title\nx\ty\na\t1,5\n"}
    workspace.get_default_datastore().upload(source(script, files))
    finish(plain("src").submit())


def test_a_job_takes_looser_options_than_the_client(source, workspace):
    script = """
        from azureml.core import Dataset
        def rows(path, **options):
            return Dataset.Tabular.from_delimited_files(path, **options).to_pandas_dataframe().values.tolist()
        unset = dict.fromkeys(["include_path", "support_multi_line", "empty_as_string", "encoding", "header"])
        assert rows("a.csv", partition_format="", set_column_types=[], **unset) == [["x"], ["1"]]
        assert rows(["a.csv", "b.csv"], header=1, infer_column_types=None) == [["1"], ["2"]]
        assert Dataset.File.from_files([]).to_path() == []
    """
    run = plain(source(script, {"a.csv": "x\n1\n", "b.csv": "x\n2\n"})).submit()
    finish(run)
    assert run.get_status() == "Completed", logs(run)


def test_a_header_mode_is_unpickled_from_the_clients_module():
    assert pickle.loads(b"cestimators.data.formats\nPromoteHeadersBehavior\n(I2\ntR.") is PromoteHeadersBehavior(2)


def test_a_script_that_is_run_by_hand_can_tell():
    code = """
        from azureml.core.run import Run, _OfflineRun
        run = Run.get_context()
        assert isinstance(run, _OfflineRun) and run.id.startswith("OfflineRun") and not hasattr(run, "experiment")
    """
    drive(code)


def test_an_interactive_run_starts_with_its_outputs_folder(workspace):
    drive("with Experiment(ws, 'old').start_logging():\n    open('outputs/a', 'w').close()")
    assert next(workspace.get_runs()).get_file_names() == ["outputs/a"]


def test_the_nodes_of_this_machine_share_a_working_folder(shim, source):
    script = """
        import os, time
        open("outputs/" + os.environ["RANK"], "w").close()
        while len(os.listdir("outputs")) < 2:
            time.sleep(0.01)
    """
    run = two_ranks(source(script), node_count=2, process_count_per_node=1, max_run_duration_seconds=200).submit()
    finish(run)
    assert {"outputs/0", "outputs/1"} <= set(run.get_file_names())


MLFLOW = """
import mlflow
open("note.txt", "w").write("note")
with mlflow.start_run(%s) as active:
    mlflow.log_param("alpha", 0.5)
    mlflow.set_tag("kind", "ridge")
    for step in range(3):
        mlflow.log_metric("loss", 1 / (step + 1), step=step)
    mlflow.log_metrics({"a": 1, "b": 2})
    mlflow.log_artifact("note.txt", "notes")
    mlflow.log_dict({"x": 1}, "d.json")
    mlflow.pyfunc.log_model(name="model", loader_module="json", pip_requirements=[])
    with mlflow.start_run(nested=True):
        mlflow.log_metric("inner", 4)
assert mlflow.get_run(active.info.run_id).data.metrics["a"] == 1
"""


@pytest.mark.parametrize("where", ["job", "driver"])
def test_mlflow_calls_land_in_the_run(where, source, workspace, monkeypatch):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    if where == "job":
        source("from azureml.core import Run" + MLFLOW % "run_id=Run.get_context().id")
        drive("submit().wait_for_completion()")
    else:
        start = "import mlflow; mlflow.set_tracking_uri(ws.get_mlflow_tracking_uri()); mlflow.set_experiment('old')"
        drive(start + MLFLOW % "")
    (run,) = workspace.experiments["old"].get_runs()
    assert run.status == "Completed" and run.get_metrics() == {"loss": [1, 0.5, 1 / 3], "a": 1, "b": 2}
    assert run.properties["alpha"] == "0.5" and run.tags["kind"] == "ridge"
    assert {"notes/note.txt", "d.json", "model/MLmodel"} <= set(run.get_file_names())
    assert [(child.status, child.get_metrics()) for child in run.get_children()] == [("Completed", {"inner": 4})]


@pytest.mark.parametrize(
    ("start", "is_copied"),
    [
        ("", True),
        ("mlflow.set_tracking_uri(run.experiment.workspace.get_mlflow_tracking_uri())", True),
        ("mlflow.set_tracking_uri('file://' + os.path.abspath('own'))", False),
    ],
)
def test_without_the_shim_mlflow_changes_nothing_that_a_script_logs_or_keeps_elsewhere(start, is_copied, source):
    script = f"""
        import os, mlflow
        from estimators import Run
        run = Run.get_context()
        {start}
        mlflow.log_metric("accuracy", 0.5)
        run.log("accuracy", 0.5)
        mlflow.log_metric("loss", 2)
        mlflow.log_text("note", "note.txt")
    """
    variables = {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_ALLOW_FILE_STORE": "true"}
    run = plain(source(script), environment_variables=variables).submit()
    finish(run)
    assert run.get_metrics() == {"accuracy": 0.5} | ({"loss": 2} if is_copied else {})
    assert ("note.txt" in run.get_file_names()) == is_copied


@pytest.mark.parametrize(
    ("conda", "pip", "python", "entry"),
    [
        ([], ["keras", "tensorflow==2.0.0", "azureml-sdk"], "3.6.2", "tensorflow-2.0"),
        ([], ["tensorflow-gpu==2.3.1"], "3.6.2", "tensorflow-2.3"),
        (["scikit-learn"], ["pillow==5.4.1"], "3.6.2", None),
        (["scikit-learn=0.23"], [], "3.8.13", "python-3.8"),
        ([], ["torch<1.10"], "3.8.13", "python-3.8"),
        (["python=3.7"], ["tensorflow==2.0.0"], "3.7", None),
        (["numpy>=1.16"], ["tensorflow"], "3.10.18", None),
    ],
)
def test_an_old_pin_gets_a_python_that_it_has_builds_for(conda, pip, python, entry, shim, source):
    environment = Environment("old")
    environment.python.conda_dependencies = CondaDependencies.create(conda_packages=conda, pip_packages=pip)
    packages = job_of(environment, source()).packages
    assert f"python={python}" in packages.conda and packages.entry == entry


def test_the_vendors_package_index_is_left_out(source):
    options = ["--index-url https://azuremlsdktestpypi.azureedge.net/sdk-release/Preview", "--pre"]
    estimator = Estimator(source(), entry_script="train.py", pip_packages=[*options, "azureml-sdk"])
    assert list(estimator.plan().job.packages.pip_options) == ["--pre"]


def test_none_takes_back_what_the_constructor_was_given(source):
    config = ScriptRunConfig(source(), "train.py", ["--data", "a"])
    config.arguments = None
    assert not config.plan().job.roles[0].arguments
    config.script, config.command = None, "true"
    assert config.plan().job.roles[0].shell_text == "true"


def test_as_of_and_cpu_reach_all_that_a_driver_submits(source):
    source()
    code = """
        import json
        from azureml.core.conda_dependencies import CondaDependencies
        from azureml.train.dnn import Chainer
        mine = Environment("mine")
        mine.python.conda_dependencies = CondaDependencies.create(conda_packages=["scikit-learn"])
        both = [Chainer("src", entry_script="train.py", use_gpu=True)]
        both.append(ScriptRunConfig("src", "train.py", environment=mine))
        print(json.dumps([each.plan().job.to_dict() for each in both]))
        assert mine.python.conda_dependencies.get_python_version() == "3.10.18"
    """
    chainer, script = json.loads(drive(code, "--as-of", "2020-06-01", "--cpu").stdout)
    assert chainer["gpus"] == 0 and not any("cupy" in text for text in chainer["packages"]["pip"])
    assert chainer["packages"]["as_of"] == script["packages"]["as_of"] == "2020-06-01"
    assert "python=3.6.2" in script["packages"]["conda"]


def test_a_job_gets_what_the_sdk_brought_if_it_imports_it(shim, source, monkeypatch):
    files = {"dill.py": "", "lib/io.py": "from yaml import safe_load", "driver.py": "import mlflow"}
    folder = source("import os, pandas as pd\nfrom lib import io\nimport numpy, dill, torch", files)
    estimator = SKLearn(folder, entry_script="train.py")
    own = set(estimator.conda_dependencies.pip_packages)
    assert set(estimator.plan().job.packages.pip) - own == {"pandas", "pyyaml"}
    monkeypatch.delenv("ESTIMATORS_SHIMS")
    assert set(estimator.plan().job.packages.pip) == own


@pytest.mark.parametrize(
    ("name", "entry", "pin", "gpu"),
    [
        ("AzureML-Minimal", "python-3.8", None, False),
        ("AzureML-Chainer-5.1.0-GPU", "chainer-5.1.0", None, True),
        ("azureml-tensorflow-1.13-cpu", "tensorflow-1.13", None, False),
        ("AzureML-PyTorch-1.6-GPU", "pytorch-1.6", None, True),
        ("AzureML-Scikit-learn-0.20.3", "sklearn-0.20.3", None, False),
        ("AzureML-sklearn-1.5", "sklearn-1.10", "scikit-learn==1.5.*", False),
        ("AzureML-sklearn-0.24-ubuntu18.04-py37-cpu", "sklearn-1.10", "python=3.7", False),
        ("AzureML-tensorflow-2.16-cuda12", None, "tensorflow==2.16.*", True),
        ("azureml-acpt-pytorch-2.2-cuda12.1", "pytorch-2.13", "torch==2.2.*", True),
    ],
)
def test_a_curated_name_maps_to_the_catalogue(name, entry, pin, gpu, source, workspace):
    with warnings.catch_warnings(record=True) as heard:
        warnings.simplefilter("always")
        environment = Environment.get(workspace, name)
    job = job_of(environment.clone("mine"), source())
    assert entry in (None, job.packages.entry) and (job.gpus != 0) == gpu and job.container
    assert pin in (None, *job.packages.pip, *job.packages.conda)
    assert [pin in str(each.message) for each in heard] == [True] * bool(pin)


def test_curated_names_are_listed_under_the_shim_alone(workspace, monkeypatch):
    assert Environment.list(workspace) == {}
    monkeypatch.setenv("ESTIMATORS_SHIMS", "azureml")
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        listed = Environment.list(workspace)
    assert list(listed) == curated_names()
    assert all("python" in each.python.conda_dependencies.serialize_to_string() for each in listed.values())


def test_the_vendors_images_are_never_pulled(shim, source, monkeypatch):
    def image_of(name, **parameters):
        job = Estimator(source(), entry_script="train.py", custom_docker_image=name, **parameters).plan().job
        return job.container.image, job.packages and job.packages.entry, job.gpus

    vendors = "mcr.microsoft.com/azureml/base:intelmpi2018.3-ubuntu16.04"
    assert image_of(vendors) == image_of(vendors, user_managed=True) == (None, "python-3.8", 0)
    assert image_of("mcr.microsoft.com/azureml/curated/pytorch-1.6-cuda10.2:7", user_managed=True)[1] == "pytorch-1.6"
    assert image_of("mcr.microsoft.com/azureml/pytorch-1.7-ubuntu18.04-py37-cpu-inference")[0] is None
    assert image_of("continuumio/miniconda3")[0] == "continuumio/miniconda3"
    environment = Environment("gpu")
    environment.python.conda_dependencies = CondaDependencies.create(python_version="3.6.2")
    environment.docker.base_image = "mcr.microsoft.com/azureml/base-gpu:openmpi3.1.2-cuda10.0-cudnn7-ubuntu16.04"
    job = job_of(environment, "src")
    assert job.gpus is None and "cudatoolkit=10.0" in job.packages.conda
    monkeypatch.delenv("ESTIMATORS_SHIMS")
    assert image_of(vendors)[0] == vendors and image_of(DEFAULT_CPU_IMAGE)[0] is None
    assert image_of("azureml/base:mine")[0] == "azureml/base:mine"


@pytest.mark.parametrize(
    ("error", "fix"),
    [
        ("AttributeError: module 'numpy' has no attribute 'float'.", "Write `float` for np.float"),
        ("AttributeError: module 'tensorflow' has no attribute 'placeholder'", "framework_version='1.15'"),
        ("ModuleNotFoundError: No module named 'sklearn.cross_validation'", "model_selection"),
        ("TypeError: Descriptors cannot be created directly.", "protobuf<3.21"),
        ("RuntimeError: CUDA environment is not correctly set up", "own switch"),
        ("no sklearn.externals.joblib, so joblib stands in\nNo module named 'seaborn'", "provides seaborn"),
    ],
)
def test_a_known_fault_of_old_code_gets_its_fix(error, fix):
    assert fix in hint_for(error)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "module", "version"),
    [("AzureML-sklearn-1.5", "sklearn", "1.5."), ("AzureML-sklearn-0.24-ubuntu18.04-py37-cpu", "sklearn", "0.24.")],
)
def test_a_curated_name_with_no_entry_gets_its_version(name, module, version, source, workspace):
    with pytest.warns(UserWarning, match="has no entry"):
        environment = Environment.get(workspace, name)
    run = ScriptRunConfig(source(f"import {module}; print({module}.__version__)"), "train.py", environment=environment)
    run = run.submit()
    finish(run)
    assert logs(run, 0).startswith(version)
