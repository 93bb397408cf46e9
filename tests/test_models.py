"""Registered models, from the client and from jobs."""

from pathlib import Path

import pytest

from estimators import ConfigurationError, Dataset, EstimatorWarning, Experiment, Model, WorkspaceError
from estimators.runs.journals import apply_journals
from tests.support import finish, logs, plain, two_ranks, until

RETRAIN = """
    import os
    from estimators import Model, Run
    run = Run.get_context()
    workspace = run.experiment.workspace
    if os.environ["ESTIMATORS_RANK"] == "0":
        old = open(Model.get_model_path("my model")).read()
        open("outputs/model.txt", "w").write(old + " and more")
        model = run.register_model("my model", "outputs/model.txt", tags={"by": "job"})
        open("outputs/model.txt", "w").write("changed afterwards")
        model.add_properties({"accuracy": 0.9})
        Model(workspace, "my model", version=1).add_tags({"retired": True})
        open("other.txt", "w").write("other")
        Model.register(workspace, "other.txt", "other")
        os.remove("other.txt")
        run.log("version", model.version)
        run.log("newest", workspace.models["my model"].id)
"""


@pytest.fixture
def first(workspace):
    Path("model.txt").write_text("weights")
    return Model.register(workspace, "model.txt", "my model", tags={"a": 1}, properties={"p": 1})


def test_versions_are_copies_and_can_be_found(workspace, first):
    Path("model.txt").write_text("better")
    second = Model.register(workspace, "model.txt", "my model", model_framework=Model.Framework.CHAINER)
    assert (first.id, second.version, Model(workspace, "my model").version) == ("my model:1", 2, 2)
    assert Path(Model.get_model_path("my model", 1)).read_text() == "weights"
    assert [model.version for model in Model.list(workspace)] == [2, 1]
    assert [model.version for model in Model.list(workspace, latest=True)] == [2]
    assert [model.version for model in Model.list(workspace, tags=[["a", "1"]], properties=["p"])] == [1]
    assert Model(workspace, id="my model:1").tags == {"a": "1"}
    assert Model(workspace, "my model", model_framework="Chainer").serialize()["version"] == 2


def test_download_does_not_overwrite_unless_asked(first):
    assert Path(first.download("got")).read_text() == "weights"
    with pytest.raises(WorkspaceError, match="exist_ok=True"):
        first.download("got")
    assert first.download("got", exist_ok=True) == "got/model.txt"


def test_a_folder_or_parts_of_it(workspace):
    for name in ("saved/a.txt", "saved/sub/b.txt", "saved/junk.txt"):
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(name)
    copy = Path(Model.register(workspace, "saved/", "m", child_paths=["saved/a.txt", "sub"]).download("got"))
    assert sorted(str(path) for path in copy.rglob("*.txt")) == ["got/saved/a.txt", "got/saved/sub/b.txt"]


def test_tags_change_properties_do_not_and_a_number_is_never_reused(workspace, first):
    dataset = Dataset.File.from_files("model.txt").register(workspace, "d")
    first.update_tags_properties(add_tags={"b": 2}, remove_tags=["a"])
    first.update(description="text")
    first.add_dataset_references([(Dataset.Scenario.TRAINING, dataset)])
    with pytest.raises(ConfigurationError, match="already '1'"):
        first.add_properties({"p": 2})
    [again] = Model.list(workspace, dataset_id=dataset.id)
    assert (again.tags, again.description, again.datasets["training"][0].name) == ({"b": "2"}, "text", "d")
    first.delete()
    assert workspace.models == {}
    assert Model.register(workspace, "model.txt", "my model").version == 2


def test_what_is_missing_is_named(workspace, first):
    with pytest.raises(WorkspaceError, match="Did you mean 'my model'"):
        Model(workspace, "my modle")
    with pytest.raises(WorkspaceError, match="versions are 1"):
        Model(workspace, "my model", version=5)
    with pytest.raises(ConfigurationError, match="holds no file"):
        Model.register(workspace, "none", "x")
    with pytest.raises(ConfigurationError, match="Give pairs"):
        Model.register(workspace, "model.txt", "x", datasets=["a"])
    with Experiment(workspace, "e").start_logging() as run, pytest.raises(WorkspaceError, match="has no file"):
        run.register_model("x", "../../models")
    assert list(workspace.models) == ["my model"]


@pytest.mark.parametrize("where", ["host", "docker"])
def test_a_job_reads_and_registers_models(source, workspace, first, request, where):
    if where == "docker":
        request.getfixturevalue("docker")
    run = (plain if where == "host" else two_ranks)(source(RETRAIN)).submit()
    assert finish(run)["warnings"] == []
    apply_journals(run._folder, workspace)
    second, old = Model.list(workspace, "my model")
    assert run.get_metrics() == {"version": 2, "newest": "my model:2"}
    assert (second.run.id, second.tags, second.properties) == (run.id, {"by": "job"}, {"accuracy": "0.9"})
    assert Path(second.download("got")).read_text() == "weights and more"
    assert old.tags == {"a": "1", "retired": "True"}
    assert workspace.models["other"].run_id == run.id


def test_registering_while_the_job_runs(source, workspace, tmp_path):
    script = f"""
        import os, time
        from estimators import Run
        open("outputs/model.txt", "w").write("epoch 1")
        print("version", Run.get_context().register_model("m", "outputs/model.txt").version)
        while not os.path.exists({str(tmp_path / "go")!r}):
            time.sleep(0.02)
        raise SystemExit(1)
    """
    run = plain(source(script)).submit()
    until(lambda: "version 1" in logs(run))
    early = run.register_model("m", "./outputs/")
    assert (early.version, run.status) == (1, "Running")
    assert Path(early.download("got"), "model.txt").read_text() == "epoch 1"
    (tmp_path / "go").touch()
    with pytest.warns(EstimatorWarning, match="is version 2; the job was told 1"):
        finish(run, "Failed")
    assert [model.version for model in Model.list(workspace, run_id=run.id)] == [2, 1]


def test_a_jobs_changes_to_a_model_leave_those_made_meanwhile(source, workspace, first, tmp_path):
    script = f"""
        import os, time
        from estimators import Model, Workspace
        Model(Workspace.from_config(), "my model").update_tags_properties({{"job": 1}}, ["a"])
        print("changed")
        while not os.path.exists({str(tmp_path / "go")!r}):
            time.sleep(0.02)
    """
    run = plain(source(script)).submit()
    until(lambda: "changed" in logs(run) or run.status == "Failed")
    first.add_tags({"client": 1})
    (tmp_path / "go").touch()
    finish(run)
    assert workspace.models["my model"].tags == {"client": "1", "job": "1"}
