"""Datastores and datasets on this machine, as the client sees them."""

import inspect
import json
import shutil
from pathlib import Path

import pytest

import estimators
from estimators import (
    ConfigurationError,
    DataPath,
    DataReference,
    Dataset,
    Datastore,
    EstimatorWarning,
    Workspace,
    WorkspaceError,
)
from tests.support import command

# The members that the docs promise. Each must take whatever SDK v1's took.
KEPT = {
    "Datastore": "get get_default register_azure_blob_container set_as_default unregister",
    "AzureBlobDatastore": "as_download as_mount as_upload download path upload upload_files",
    "DataReference": "__init__ as_download as_mount as_upload create path to_config",
    "DataPath": "__init__ create_data_reference create_from_data_reference",
    "DataReferenceConfiguration": "__init__",
    "Dataset": "get_all get_by_id get_by_name",
    "FileDataset": "add_tags as_download as_mount as_named_input download random_split register remove_tags skip "
    "take take_sample to_path unregister_all_versions update",
    "TabularDataset": "as_named_input drop_columns keep_columns random_split register take to_pandas_dataframe",
    "FileDatasetFactory": "from_files upload_directory",
    "TabularDatasetFactory": "from_delimited_files from_json_lines_files from_parquet_files register_pandas_dataframe",
    "DatasetConsumptionConfig": "__init__ as_download as_mount",
    "OutputFileDatasetConfig": "__init__ as_input as_mount as_upload read_delimited_files read_parquet_files "
    "register_on_complete",
    "Model": "__init__ add_dataset_references add_properties add_tags delete download get_model_path list register "
    "remove_tags serialize update update_tags_properties",
    "Run": "add_properties child_run complete create_children download_file download_files fail get_children "
    "get_metrics list log log_image log_list log_row log_table register_model remove_tags restore_snapshot "
    "submit_child tag upload_file upload_files upload_folder",
}


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


@pytest.fixture
def store(workspace):
    write({"raw/a.csv": "x\n1\n", "raw/b.csv": "x\n2\n", "raw/deep/c.csv": "x\n3\n", "raw/read me.txt": "hi"})
    store = workspace.get_default_datastore()
    store.upload("raw", "raw")
    return store


@pytest.mark.parametrize("name", KEPT)
def test_signatures_are_those_of_sdk_v1(shared, name):
    recorded = json.loads((shared / "azureml/api.json").read_text())[name]
    cls = Datastore if name == "AzureBlobDatastore" else getattr(estimators, name)
    for member in KEPT[name].split():
        text = recorded["init"] if member == "__init__" else recorded["methods"][member]
        theirs = [part.split("=")[0].strip("*") for part in text[text.index("(") + 1 : -1].split(", ") if part]
        ours = inspect.signature(getattr(cls, member)).parameters.values()
        assert [p.name for p in ours if p.name != "self" and p.kind != p.KEYWORD_ONLY] == theirs, member


def test_looking_creates_nothing(workspace):
    assert (next(iter(workspace.datastores)), workspace.datasets, workspace.models) == ("workspaceblobstore", {}, {})
    assert not workspace.path.exists()


def test_upload_and_download(store):
    write({"raw/a.csv": "new"})
    with pytest.warns(EstimatorWarning, match="1 of 1 files exist"):
        store.upload_files(["raw/a.csv"], target_path="raw")
    assert store.download("got", prefix="raw/a") == 1
    assert Path("got/raw/a.csv").read_text() == "x\n1\n"
    store.upload_files(["raw\\a.csv"], relative_root=".", overwrite=True)
    assert store.download("got", overwrite=True) == 4
    assert Path("got/raw/a.csv").read_text() == "new"


def test_a_folder_as_a_datastore_and_as_the_default(workspace):
    write({"my disk/a.txt": "a", "other/b.txt": "b"})
    Datastore.register_folder(workspace, "Disk", "my disk").set_as_default()
    assert Dataset.File.from_files(Workspace().get_default_datastore()).to_path() == ["/a.txt"]
    with pytest.raises(ConfigurationError, match="overwrite=True"):
        Datastore.register_folder(workspace, "disk", "other")
    with pytest.raises(WorkspaceError, match="Did you mean 'disk'"):
        Datastore.get(workspace, "disc")
    workspace.datastores["disk"].unregister()
    assert workspace.get_default_datastore().name == "workspaceblobstore" and Path("my disk/a.txt").exists()


@pytest.mark.parametrize("path", ["../x", "a/../../x", "..\\x"])
def test_no_path_leads_out_of_a_datastore(store, path):
    for call in (store.path, lambda p: DataPath(store, p), lambda p: store.upload("raw", p)):
        with pytest.raises(ConfigurationError, match="cannot be"):
            call(path)


def test_a_reference_prints_as_its_variable(store):
    assert str(store.as_mount()) == "$AZUREML_DATAREFERENCE_workspaceblobstore"
    assert str(DataReference(store, "raw", "raw").as_download()) == "$AZUREML_DATAREFERENCE_raw"
    assert store.path("raw").path("deep").to_config().path_on_data_store == "raw/deep"


@pytest.mark.parametrize(
    ("paths", "names"),
    [
        (["raw/a.csv"], ["/a.csv"]),
        (["raw/"], ["/a.csv", "/b.csv", "/deep/c.csv", "/read me.txt"]),
        (["/raw/*.csv"], ["/a.csv", "/b.csv"]),
        (["raw\\**\\*.csv"], ["/a.csv", "/b.csv", "/deep/c.csv"]),
        (["raw/a.csv", "raw/deep", "raw/a.csv"], ["/a.csv", "/deep/c.csv"]),
    ],
)
def test_paths_and_wildcards(store, paths, names):
    dataset = Dataset.File.from_files([(store, path) for path in paths])
    assert dataset.to_path() == names
    assert dataset.download("got") == [str(Path("got").absolute()) + name for name in names]


def test_a_link_back_up_the_tree_ends():
    write({"d/sub/a.txt": "a", "elsewhere/b.txt": "b"})
    Path("d/sub/up").symlink_to("..")
    Path("d/more").symlink_to("../elsewhere")
    Path("elsewhere/back").symlink_to("../d/sub")
    Path("d/sub/across").symlink_to("../../elsewhere")
    assert Dataset.File.from_files("d").to_path() == [
        "/more/b.txt",
        "/more/back/a.txt",
        "/sub/a.txt",
        "/sub/across/b.txt",
    ]


def test_splits_hold_each_file_once_and_stay_the_same():
    write({f"many/{n}.txt": "" for n in range(40)})
    whole = Dataset.File.from_files(Path("many"))
    first, second = whole.random_split(0.5)
    assert sorted(first.to_path() + second.to_path()) == whole.to_path()
    assert first.to_path() == first.to_path()
    assert whole.skip(1).take(2).to_path() == ["/1.txt", "/10.txt"]
    with pytest.raises(ConfigurationError, match="from 0 to 1"):
        whole.random_split(80)


def test_versions(workspace, store):
    first = Dataset.File.from_files((store, "raw/a.csv")).register(workspace, "my data", tags={"a": 1})
    assert Dataset.File.from_files((store, "raw/a.csv")).register(workspace, "my data").id == first.id
    other = Dataset.File.from_files((store, "raw/b.csv"))
    with pytest.raises(ConfigurationError, match="create_new_version=True"):
        other.register(workspace, "my data")
    assert other.register(workspace, "my data", create_new_version=True).version == 2
    first.add_tags({"b": 2}).remove_tags(["a"])
    assert Dataset.get_by_id(workspace, first.id).tags == {"b": "2"}
    assert workspace.datasets["my data"].to_path() == ["/b.csv"]
    moved = Workspace(path=shutil.move(workspace.path, "moved"))
    assert Dataset.get_by_name(moved, "my data", version=1).to_path() == ["/a.csv"]
    moved.datasets["my data"].unregister_all_versions()
    assert moved.datasets == {}


@pytest.mark.parametrize(
    ("path", "words"),
    [
        ("none/*.csv", "No file matches"),
        ("C:\\data\\a.csv", "Windows path"),
        ("ftp://127.0.0.1/a", "Give a path, or a URL"),
        ("https://127.0.0.1/a?sig=SECRET", "login or a token"),
        ("s3://key:SECRET@bucket/a", "login or a token"),
        (3, "Give \\(datastore"),
        ([], "Give \\(datastore"),
    ],
)
def test_bad_paths(path, words):
    with pytest.raises(estimators.EstimatorError, match=words) as refusal:
        Dataset.File.from_files(path)
    assert "SECRET" not in str(refusal.value)


def test_upload_directory(store):
    assert Dataset.File.upload_directory("raw", (store, "up"), "*.txt").to_path() == ["/read me.txt"]


def test_the_command(workspace, store):
    write({"prices.csv": "a;b\n1,5;2\n"})
    assert "version 1: file dataset" in command("data", "add", "raw files", "raw").stdout
    assert "version 2" in command("data", "add", "raw files", "raw/deep", "--datastore", store.name).stdout
    assert "line 2: '1,5'" in command("data", "add", "prices", "prices.csv", status=1).stderr
    command("data", "add", "prices", "prices.csv", "--decimal", ",")
    assert workspace.datasets["prices"].to_pandas_dataframe().to_dict("list") == {"a": [1.5], "b": [2]}
    listed = json.loads(command("data", "list", "--json").stdout)
    assert [(each["name"], each["kind"]) for each in listed["datasets"]] == [
        ("prices", "tabular"),
        ("raw files", "file"),
    ]
    assert "workspaceblobstore:raw/deep" in command("data", "list").stdout
