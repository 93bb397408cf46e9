"""What a run logs and keeps, from a job, from the client and offline."""

import io
import json
import math
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy
import pandas
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from estimators import ConfigurationError, EstimatorWarning, Experiment, Run
from estimators.runs.journals import apply_journals
from tests.support import command, failure, finish, logs, plain, two_ranks, until

EVERYTHING = """
    import io
    from estimators import Run
    run = Run.get_context()
    run.log("once", 1.5)
    for n in range(3):
        run.log("many", n / 2, step=n)
    run.log_list("list", [1, 2])
    run.log_row("rows", x=1, y="a")
    run.log_row("rows", x=2, y="b")
    run.log_table("table", {"x": [1, 2]})
    run.tag("kind", "mlp")
    run.tag("gone")
    run.remove_tags(["gone"])
    run.add_properties({"seed": 7})
    open("outputs/plot.png", "wb").write(b"png")
    run.log_image("a plot", path="outputs/plot.png")
    run.upload_file("notes/caf\\u00e9.txt", io.BytesIO(b"hello"))
    assert "notes/caf\\u00e9.txt" in run.get_file_names()
    with run.child_run("fold") as child:
        child.log("score", 0.5)
        child.upload_file("outputs/part.txt", io.StringIO("part"))
        child.child_run().fail("no luck")
        assert child.parent.id == run.id
    assert child.status == "Completed" and child.id in [each.id for each in run.get_children()]
    print(run.experiment.name, run.experiment.workspace.name, run.parent)
    run.complete()
"""


@pytest.fixture
def run(workspace):
    with Experiment(workspace, "notes").start_logging(snapshot_directory=None) as run:
        yield run


def check_everything(run, tmp_path):
    metrics = run.get_metrics()
    image = metrics.pop("a plot")
    assert metrics == {
        "once": 1.5,
        "many": [0, 0.5, 1],
        "list": [1, 2],
        "rows": {"x": [1, 2], "y": ["a", "b"]},
        "table": {"x": [1, 2]},
    }
    assert (run.tags, run.properties) == ({"kind": "mlp"}, {"seed": "7"})
    run.download_files(output_directory=tmp_path / "got")
    assert (tmp_path / "got" / image).read_bytes() == b"png"
    assert (tmp_path / "got/notes/café.txt").read_bytes() == b"hello"
    child = next(run.get_children())
    assert (child.name, child.status, child.get_metrics(), child.parent.id) == (
        "fold",
        "Completed",
        {"score": 0.5},
        run.id,
    )
    assert child.get_file_names() == ["outputs/part.txt"]
    assert failure(next(child.get_children())) == "no luck"
    assert "src workspace None" in logs(run)


def test_a_job_logs_everything(source, tmp_path, workspace):
    run = plain(source(EVERYTHING)).submit()
    assert finish(run)["warnings"] == []
    check_everything(run, tmp_path)
    assert len(run.get_metrics(recursive=True)) == 3
    assert [each.id for each in run.experiment.get_runs()] == [run.id]
    assert len(list(run.experiment.get_runs(include_children=True))) == 3
    assert [each.id for each in run.experiment.get_runs(properties={"seed": 7})] == [run.id]
    assert not list(run.experiment.get_runs(properties={"seed": 8}))
    # A supervisor that is killed while it collects is followed by one that starts over.
    apply_journals(run._folder, workspace)
    assert len(workspace.list_runs()) == 3
    assert "x=2 y=b" in command("show", run.id).stdout


def test_two_ranks_on_python_3_6_in_docker_log_everything(source, docker, tmp_path):
    run = two_ranks(source(EVERYTHING)).submit()
    finish(run)
    check_everything(run, tmp_path)
    assert len(list(run.get_children())) == 2


def test_one_value_or_row_is_not_a_list_except_in_our_own_export(run):
    run.log_table("t", {"x": [1]})
    run.log("m", 1)
    assert run.get_metrics() == {"t": {"x": 1}, "m": 1}
    assert run.get_series() == {"t": {"x": [1]}, "m": [1]}
    run.log("m", 2)
    run.log_row("t", x=2, y=3)
    assert run.get_metrics() == run.get_series() == {"t": {"x": [1, 2], "y": [None, 3]}, "m": [1, 2]}


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(name=st.text(min_size=1), values=st.lists(st.floats() | st.integers() | st.booleans() | st.text(), min_size=2))
def test_any_value_reads_back_as_it_was_logged(run, name, values):
    name += os.urandom(4).hex()
    for step, value in enumerate(values):
        run.log(name, value, step=step if step % 2 else None)
    assert repr(run.get_metrics(name)) == repr({name: values})


def test_numpy_pandas_and_matplotlib_values(run):
    from matplotlib.figure import Figure

    for value in (numpy.float64(0.5), numpy.float64(0.5), numpy.float32(0.25), numpy.int8(3), numpy.nan):
        run.log("n", value)
    run.log_table("frame", pandas.DataFrame({"a": [1, 2]}))
    run.log_confusion_matrix("matrix", '{"data": {"matrix": [[1]]}}')
    run.log_image("../curve", plot=Figure(figsize=(1, 1)))
    metrics = run.get_metrics()
    assert metrics["n"][:4] == [0.5, 0.5, 0.25, 3] and math.isnan(metrics["n"][4])
    assert (metrics["frame"], metrics["matrix"]) == ({"a": [1, 2]}, {"data": {"matrix": [[1]]}})
    run.download_file(metrics["../curve"], "curve.png")
    assert Path("curve.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda run: run.log_table("t", {"x": [1], "y": [1, 2]}), "lengths"),
        (lambda run: run.log_table("t", [1]), "cannot be a list"),
        (lambda run: run.log_row("t"), "no columns"),
        (lambda run: run.log_image("i"), "needs a path or a plot"),
        (lambda run: run.log_image("i", path="none.png"), "not a file"),
        (lambda run: run.set_tags("x"), "Give a dict"),
        (lambda run: run.upload_folder("x", "none"), "holds no file"),
        (lambda run: run.upload_files(["a", "b"], [io.BytesIO(), "none"]), "not a file"),
        (lambda run: run.child_run(run_id="../x"), "run_id cannot be"),
        (lambda run: run.create_children(), "Give count"),
    ],
)
def test_bad_calls_are_refused_with_nothing_written(run, call, words):
    with pytest.raises(ConfigurationError, match=words):
        call(run)
    assert (run.get_metrics(), run.get_file_names(), run.tags, list(run.get_children())) == ({}, [], {}, [])


def test_a_tag_can_change_and_a_property_cannot(run):
    run.tag("a", 1)
    run.tag("a", 2)
    run.add_properties({"p": 1})
    run.add_properties({"p": 1})
    with pytest.raises(ConfigurationError, match="'p' is already '1'"):
        run.add_properties({"q": 1, "p": 2})
    assert (run.tags, run.properties) == ({"a": "2"}, {"p": "1"})


@pytest.mark.parametrize("name", ["../x", "a/../../x", "/tmp/x", "..\\x", "C:\\x", "", ".", "console/x", "a\0"])
def test_no_name_writes_outside_the_run(run, name):
    with pytest.raises(ConfigurationError, match="name cannot be"):
        run.upload_file(name, io.BytesIO(b"x"))


def test_an_upload_cannot_replace_the_runs_own_records(run):
    run.upload_file("run.json", io.BytesIO(b"x"))
    assert (run.status, run.get_file_names()) == ("Running", ["run.json"])


def test_links_that_a_job_leaves_lead_no_upload_out_and_no_file_in(source, tmp_path):
    (tmp_path / "outside").mkdir()
    (tmp_path / "outside/private.txt").write_text("private")
    script = f"""
        import io, os
        from estimators import Run
        run = Run.get_context()
        os.symlink({str(tmp_path / "outside")!r}, "outputs/link")
        run.upload_file("outputs/link/new.txt", io.BytesIO(b"x"))
        child = run.child_run()
        os.symlink({str(tmp_path / "outside")!r}, child._folder.ranks + "/files")
    """
    run = plain(source(script)).submit()
    finish(run)
    run.upload_file("outputs/link/later.txt", io.BytesIO(b"x"))
    assert os.listdir(tmp_path / "outside") == ["private.txt"]
    assert not any("private" in name for name in run.get_file_names() + next(run.get_children()).get_file_names())


def test_metrics_survive_sigkill_and_unended_children_end_with_the_job(source):
    script = """
        import os
        from estimators import Run
        run = Run.get_context()
        run.child_run().log("x", 1)
        for n in range(5000):
            run.log("n", n * 0.5)
        os.kill(os.getpid(), 9)
    """
    run = plain(source(script)).submit()
    finish(run, "Failed")
    assert run.get_metrics()["n"] == [n * 0.5 for n in range(5000)]
    assert [(child.status, child.get_metrics()) for child in run.get_children()] == [("Failed", {"x": 1})]


def test_a_child_job_reads_its_parent_and_logs_to_it(source, run, workspace):
    script = """
        from estimators import Run
        parent = Run.get_context().parent
        parent.log("seen", parent.tags["stage"])
        parent.tag("stage", "done")
    """
    run.tag("stage", "first")
    child = run.submit_child(plain(source(script)), tags={"n": 1})
    finish(child)
    apply_journals(child._folder, workspace)
    assert (run.get_metrics(), run.tags) == ({"seen": "first"}, {"stage": "done"})
    assert [each.id for each in run.get_children(tags={"n": 1}, type="azureml.scriptrun")] == [child.id]


def test_a_childs_id_that_is_taken_is_changed_with_a_warning(source, workspace):
    Experiment(workspace, "other").start_logging(run_id="fold", snapshot_directory=None).complete()
    run = plain(source("from estimators import Run\nRun.get_context().child_run(run_id='fold').log('x', 1)")).submit()
    with pytest.warns(EstimatorWarning, match="already a run fold"):
        finish(run)
    assert next(run.get_children()).get_metrics() == {"x": 1}
    assert workspace.get_run("fold").get_metrics() == {}


def test_fail_works_from_inside_and_from_outside(source):
    inside = plain(source("from estimators import Run\nRun.get_context().fail('bad data')\n")).submit()
    assert "bad data" in failure(inside)
    outside = plain(source("import time\nprint('up')\ntime.sleep(600)")).submit()
    until(lambda: "up" in logs(outside))
    outside.upload_file("outputs/note.txt", io.BytesIO(b"x"))
    outside.fail("stopped by me")
    assert failure(outside) == "stopped by me"
    assert (outside.path / "outputs/note.txt").exists()
    assert outside.experiment.workspace.list_runs(limit=1)[0].status == "Failed"


def test_a_run_gives_back_its_source_logs_and_environment(source):
    run = plain(source("print('hi')"), environment_variables={"A": 1}).submit()
    finish(run)
    assert zipfile.ZipFile(run.restore_snapshot()).read("train.py") == b"print('hi')"
    assert run.get_details_with_logs()["logFiles"]["console/rank-0.log"] == "hi\n"
    assert run.get_environment().environment_variables == {"A": "1"}
    assert (run.number, [each.id for each in Run.list(run.experiment, status="Completed")]) == (1, [run.id])


def test_a_script_run_by_hand_logs_offline_and_writes_nothing(source, workspace):
    script = """
        import io, json
        from estimators import Run
        run = Run.get_context()
        run.log("m", 1.0); run.log("m", 2.0); run.log_row("r", x=1)
        run.upload_file("a", io.BytesIO())
        with run.child_run() as child:
            child.log("c", 1)
        run.complete()
        print(json.dumps([run.id[:10], type(run).__name__, run.get_metrics()]))
    """
    folder = source(script)
    printed = subprocess.check_output([sys.executable, "train.py"], cwd=folder, text=True)
    assert json.loads(printed.splitlines()[-1]) == ["OfflineRun", "_OfflineRun", {"m": [1, 2], "r": {"x": 1}}]
    assert os.listdir(folder) == ["train.py"] and not workspace.path.exists()


def test_the_client_and_the_wrapper_load_no_data_code():
    code = "import sys; from estimators import Chainer; import estimators.runtime.wrapper; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert [name for name in loaded if name.startswith(("estimators.data", "estimators.runtime.run", "pandas"))] == []
