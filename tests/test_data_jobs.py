"""Local data on its way into jobs and out of them, on the host and in Docker."""

import json
import os
from pathlib import Path

import jsonschema
import pytest
from ruamel.yaml import YAML

from estimators import (
    ConfigurationError,
    Dataset,
    Datastore,
    Estimator,
    EstimatorError,
    EstimatorWarning,
    OutputFileDatasetConfig,
    ScriptRunConfig,
)
from tests.support import ROOT, failure, finish, logs, plain, two_ranks
from tests.test_data import write

# Logs what it finds at each argument and each named input, and writes wherever it may.
LOOK = """
    import os, sys
    from estimators import Run
    run = Run.get_context()

    def look(name, path):
        path = os.fspath(path)
        files = [os.path.join(top, file) for top, _, names in os.walk(path + "/") for file in names] or [path]
        found = {os.path.relpath(file, path): open(file).read() for file in files if os.path.isfile(file)}
        run.log(name, found)
        if name.startswith("write"):
            try:
                open(os.path.join(path, "new.txt"), "w").write("new")
            except OSError as error:
                run.log(name + " error", error.strerror)

    for name, path in zip(sys.argv[1::2], sys.argv[2::2]):
        look(name, path)
    for name, path in run.input_datasets.items():
        if name.startswith("named"):
            look(name, path)
"""
RAW = {"a.txt": "a", "b.csv": "x\n1\n2\n", "deep/c.txt": "c"}


@pytest.fixture
def disk(workspace):
    write({f"données, 1/raw/{name}": text for name, text in RAW.items()})
    return Datastore.register_folder(workspace, "disk", "données, 1")


@pytest.fixture(params=["host", "docker"])
def job(request):
    if request.param == "host":
        return plain
    request.getfixturevalue("docker")
    return lambda source, **parameters: two_ranks(source, process_count_per_node=1, **parameters)


def test_every_kind_of_input(source, job, disk):
    files = Dataset.File.from_files((disk, "raw"))
    write({"named_plain/p.txt": "p"})
    arguments = {
        "reference": disk.path("raw"),
        "dataset": files.as_mount(),
        "one file": Dataset.File.from_files((disk, "raw/a.txt")),
        "selection": Dataset.File.from_files([(disk, "raw/**/*.txt"), (disk, "raw/b.csv")]).skip(1).as_download(),
        "by variable": "$named_mount",
        "placed": "here/raw",
        "path": Path("named_plain"),
    }
    inputs = [
        files.as_named_input("named_mount").as_mount(),
        files.take(1).as_named_input("named_direct"),
        disk.path("raw", "placed").as_download("here/raw"),
        Path("named_plain"),
    ]
    run = job(source(LOOK), script_params=arguments, inputs=inputs).submit()
    assert finish(run)["warnings"] == []
    assert run.get_metrics() == {
        **dict.fromkeys(["reference", "dataset", "by variable", "placed", "named_mount"], RAW),
        "one file": {".": "a"},
        "selection": {"b.csv": RAW["b.csv"], "deep/c.txt": "c"},
        "named_direct": {"a.txt": "a"},
        "path": {"p.txt": "p"},
        "named_plain": {"p.txt": "p"},
    }
    assert [path for path in run.path.rglob("c.txt") if not path.is_symlink()] == []


def test_in_docker_datasets_are_read_only_and_datastore_paths_writable(source, docker, disk):
    arguments = {
        "write dataset": Dataset.File.from_files((disk, "raw")).as_mount("/mnt/raw"),
        "write download": disk.path("raw").as_download(),
        "write mount": disk.path("raw/deep"),
        "absolute": "/mnt/raw/a.txt",
    }
    run = Estimator(source(LOOK), entry_script="train.py", script_params=arguments).submit()
    finish(run)
    metrics = run.get_metrics()
    assert metrics["write dataset error"] == metrics["write download error"] == "Read-only file system"
    assert metrics["absolute"] == {".": "a"}
    assert [str(path.relative_to(disk.url)) for path in Path(disk.url).rglob("new.txt")] == ["raw/deep/new.txt"]


def test_outputs(source, job, workspace, disk):
    output = OutputFileDatasetConfig("result").register_on_complete("results", tags={"a": 1})
    arguments = {
        "write output": output,
        "write upload": disk.path("uploaded").as_upload(),
        "write placed": "made",
        "write filtered": OutputFileDatasetConfig(destination=(disk, "none")).as_upload(source_globs=["*.csv"]),
    }
    placed = OutputFileDatasetConfig("placed", (disk, "placed/{run-id}"), source="made").as_upload()
    with pytest.raises(ConfigurationError, match="No run has completed"):
        output.as_input()
    run = job(source(LOOK), script_params=arguments, inputs=[placed]).submit()
    assert finish(run)["warnings"] == []
    written = sorted(str(path.relative_to(disk.url)) for path in Path(disk.url).rglob("new.txt"))
    assert written == [f"placed/{run.id}/new.txt", "uploaded/new.txt"]
    results = workspace.datasets["results"]
    assert (results.to_path(), results.tags, results.version) == (["/new.txt"], {"a": "1"}, 1)
    following = plain(source(LOOK), inputs=[output.as_input("named")]).submit()
    finish(following)
    assert following.get_metrics() == {"named": {"new.txt": "new"}}


def test_an_upload_keeps_what_it_may_not_overwrite_and_a_failed_run_registers_nothing(source, workspace, disk):
    write({f"{disk.url}/out/new.txt": "old"})
    arguments = {"write": disk.path("out").as_upload(), "write 2": OutputFileDatasetConfig().register_on_complete("d")}
    run = plain(source(LOOK + "    sys.exit(1)\n"), script_params=arguments).submit()
    with pytest.warns(EstimatorWarning, match="already has new.txt, and overwrite is false"):
        finish(run, "Failed")
    assert Path(disk.url, "out/new.txt").read_text() == "old"
    assert [path.read_text() for path in run.path.rglob("new.txt")] == ["new"]
    assert workspace.datasets == {}


def test_a_table_brings_pandas_to_python_3_6_and_a_rerun_keeps_its_version(source, docker, workspace, disk):
    script = """
        import sys
        from estimators import Dataset, Run
        run = Run.get_context()
        workspace = run.experiment.workspace
        tables = [run.input_datasets["table"], Dataset.get_by_id(workspace, sys.argv[2]), workspace.datasets["t"]]
        run.log_list("sums", [table.to_pandas_dataframe()["x"].sum() for table in tables])
        run.log("near", Dataset.get_by_name(workspace, "near").to_pandas_dataframe().dtypes.astype(str).tolist())
        run.log("python", sys.version[:3])
        try:
            Dataset.get_by_name(workspace, "far").to_path()
        except Exception as error:
            print(error)
    """
    write({"other.csv": "x\n40\n", "near/n.csv": "n,when,ok\n1.5,2020-01-02,true\n"})
    table = Dataset.Tabular.from_delimited_files((disk, "raw/*.csv")).register(workspace, "t")
    Dataset.Tabular.from_delimited_files(workspace.get_default_datastore().upload("near")).register(workspace, "near")
    Dataset.File.from_files("other.csv").register(workspace, "far")
    run = two_ranks(source(script), script_params={"--data": table.as_named_input("table")}).submit()
    finish(run)
    near = ["float64", "datetime64[ns]", "bool"]
    assert run.get_metrics() == {"sums": [3, 3, 3], "near": near, "python": "3.6"}
    assert "was not given" in logs(run) and "inputs=[" in logs(run)
    Dataset.Tabular.from_delimited_files("other.csv").register(workspace, "t", create_new_version=True)
    again = run.rerun()
    assert finish(again)["inputDatasets"][0]["dataset"]["version"] == 1
    assert again.get_metrics()["sums"] == [3, 3, 3]


def test_a_command_and_the_source_on_a_datastore(source, disk):
    config = plain(source("unused"), source_directory_data_store=disk).script_run_config
    config.run_config.script = None
    config.command = ["cat", Dataset.File.from_files((disk, "raw/a.txt")).as_mount(), "> outputs/a"]
    run = config.submit()
    finish(run)
    assert (run.path / "outputs/a").read_text() == "a"
    assert Path(disk.url, "runs", run.id, "source/train.py").read_text() == "unused"


def test_data_in_a_file(source, workspace, disk):
    Dataset.File.from_files((disk, "raw/deep")).register(workspace, "deep files")
    text = """
        script: train.py
        environment: {python: {userManagedDependencies: true}}
        arguments:
          - dataset
          - {dataset: deep files, version: 1}  # pinned
          - write
          - {output: result, register: results}
          - reference
          - $AZUREML_DATAREFERENCE_raw
        inputs:
          - {path: ..\\données, 1\\raw\\deep, name: named_path}
        dataReferences:
          raw: {dataStoreName: disk, pathOnDataStore: raw, mode: download}
        data:
          named_sdk: {dataLocation: {dataset: {name: deep files}, dataPath: }, mechanism: mount, overwrite: false}
    """.replace("..\\données, 1\\raw\\deep", "'..\\données, 1\\raw\\deep'")
    file = source(LOOK, {"job.yml": text}) / "job.yml"
    ScriptRunConfig.load(file).save(file)
    assert "# pinned" in file.read_text()
    run = ScriptRunConfig.load(file).submit()
    finish(run)
    deep = {"c.txt": "c"}
    assert run.get_metrics() == {"dataset": deep, "write": {}, "reference": RAW, "named_path": deep, "named_sdk": deep}
    assert workspace.datasets["results"].to_path() == ["/new.txt"]


def test_saved_data_objects_plan_the_same_and_fit_the_schema(source, workspace, disk):
    files = Dataset.File.from_files((disk, "raw"))
    with pytest.raises(ConfigurationError, match="Register it first"):
        plain(source(), inputs=[files]).script_run_config.save("job.yml")
    named = files.register(workspace, "raw").as_named_input("raw").as_download("here")
    arguments = {"--a": disk.path("raw").as_upload(overwrite=True), "--b": OutputFileDatasetConfig("o", (disk, "o"))}
    config = plain(source(), script_params=arguments, inputs=[named, Path(disk.url)]).script_run_config
    config.run_config.data_references = {"r": disk.path("raw").to_config()}
    config.save("job.yml")
    jsonschema.validate(YAML().load(Path("job.yml")), json.loads((ROOT / "run_configs/schema.json").read_text()))
    assert ScriptRunConfig.load("job.yml").plan().job == config.plan().job
    assert "version 1 of 'raw'" in str(config.plan())
    assert sorted(os.listdir(workspace.path)) == ["datasets", "datastores"]


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        ("{datset: x}", "line 3: unknown key 'datset'.*\n.*'dataset'"),
        ("{dataset: x, datastore: y}", "line 3: datastore cannot go with dataset"),
        ("{name: x}", "line 3: the entry names no data"),
        ("{dataset: x}", "There is no dataset 'x'"),
        ("{path: none}", "does not exist"),
        ("{path: train.py, mode: upload}", "mode upload cannot go with path"),
        ("{path: train.py, pathOnCompute: ../x}", "path_on_compute cannot be"),
        ("text", "inputs cannot be"),
    ],
)
def test_wrong_entries_are_refused(source, entry, words):
    file = source(files={"job.yml": f"script: train.py\ninputs:\n  - {entry}\n"}) / "job.yml"
    with pytest.raises(EstimatorError, match=words):
        ScriptRunConfig.load(file).plan()


def test_wrong_inputs_are_refused_or_warned_of(source, workspace, disk):
    files = Dataset.File.from_files((disk, "raw"))
    for inputs, words in [
        (["raw"], "inputs cannot be"),
        ([files.as_named_input("x"), files.take(1).as_named_input("x")], "Two different inputs"),
        ([files.as_named_input("PATH")], "the job has a variable of that name"),
        ([disk.path("none").as_download()], "does not exist"),
    ]:
        with pytest.raises(ConfigurationError, match=words):
            plain(source(), inputs=inputs).submit()
    assert workspace.list_runs() == []
    plan = plain(source(), script_params={"--a": str(disk.path("raw")), "--b": disk.path("typo")}).plan()
    assert ["empty folder" in plan.warnings[0], "names no data" in plan.warnings[1]] == [True, True]


def test_data_that_has_gone_fails_the_run_with_its_path(source, disk):
    run = plain(source(), inputs=[Dataset.File.from_files((disk, "raw/*.none"), validate=False)]).submit()
    assert f"No file matches {disk.url}/raw/*.none" in failure(run)


@pytest.mark.parametrize("given", [Path, lambda path: Dataset.File.from_files(path).as_mount()])
def test_links_that_a_container_cannot_follow_are_named(source, given):
    write({"real/file": "", "linked/plain": ""})
    os.symlink("plain", "linked/inner")
    os.symlink("../real/file", "linked/outer")
    parameters = {"entry_script": "train.py", "script_params": {"--data": given("linked")}}
    (warning,) = Estimator(source(), **parameters).plan().warnings
    assert "linked/outer" in warning
    assert Estimator(source(), use_docker=False, **parameters).plan().warnings == []


def test_data_that_is_also_in_the_snapshot_is_named(source):
    folder = source(files={"data/file": ""})
    (warning,) = plain(folder, script_params={"--data": folder / "data"}).plan().warnings
    assert warning.startswith("data is given as data, and is copied")


def test_a_wildcard_in_a_datastore_path_is_refused(source, workspace):
    with pytest.raises(ConfigurationError, match="wildcard"):
        plain(source(), inputs=[workspace.get_default_datastore().path("a/*/b").as_mount()]).plan()


def test_links_in_what_a_job_wrote_are_followed_or_named(source, workspace):
    script = """
        import os, sys
        for root in ("outputs", sys.argv[2]):
            os.mkdir(root + "/step-1")
            open(root + "/step-1/weights", "w").close()
            os.symlink("step-1", root + "/latest")
        os.symlink("/nonexistent/weights", sys.argv[2] + "/best")
    """
    output = OutputFileDatasetConfig("out", (workspace.get_default_datastore(), "out")).as_upload()
    run = plain(source(script), script_params={"--out": output}).submit()
    with pytest.warns(EstimatorWarning, match="The link best was not uploaded"):
        finish(run)
    assert Path(run.register_model("m", "outputs/latest").download("got"), "weights").exists()
    assert "/latest/weights" in Dataset.File.from_files((workspace.get_default_datastore(), "out")).to_path()
