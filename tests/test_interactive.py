"""Runs that the user's own process drives."""

import json
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from estimators import ConfigurationError, EstimatorWarning, Experiment, RunFailedError
from estimators.runs.source_scan import MAX_BYTES
from tests.support import command, failure

DRIVER = """
import sys
from estimators import Experiment, Workspace
run = Experiment(Workspace(), "live").start_logging(snapshot_directory=None)
for n in range(100):
    run.log("n", n)
print(run.id, flush=True)
sys.stdin.read()
run.complete()
"""


@pytest.fixture
def experiment(workspace):
    return Experiment(workspace, "notebook")


@pytest.fixture
def driver(workspace):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", DRIVER], text=True, **pipes) as process:
        yield process, workspace.get_run(process.stdout.readline().strip())


def test_a_run_keeps_its_metrics_source_and_outputs(experiment, workspace):
    Path("notebook.py").write_text("cells")
    with experiment.start_logging(display_name="First try", tags={"a": 1}) as run:
        run.log("loss", 0.5)
        Path("outputs").mkdir()
        Path("outputs/model.txt").write_text("weights")
        assert (run.status, run.get_file_names()) == ("Running", ["outputs/model.txt"])
    Path("outputs/model.txt").write_text("a later run's")
    assert (run.status, run.display_name, run.tags) == ("Completed", "First try", {"a": "1"})
    assert (run.path / "outputs/model.txt").read_text() == "weights"
    assert sorted(zipfile.ZipFile(run.restore_snapshot()).namelist()) == ["notebook.py", "settings.yml"]
    assert workspace.list_runs()[0].metrics == {"loss": 0.5}
    run.log("loss", 0.25)
    assert workspace.list_runs()[0].metrics == {"loss": 0.25}


def test_an_exception_fails_the_run_and_the_first_ending_stays(experiment):
    with pytest.raises(ZeroDivisionError), experiment.start_logging(outputs=False) as run:
        raise ZeroDivisionError("by zero")
    run.complete()
    with pytest.raises(RunFailedError, match="ZeroDivisionError: by zero"):
        run.wait_for_completion()


def test_a_killed_process_leaves_a_failed_run_with_its_metrics(driver, workspace):
    process, run = driver
    assert run.status == "Running"
    process.kill()
    process.wait()
    assert workspace.list_runs()[0].status == "Failed"
    assert "without calling complete()" in failure(run)
    assert run.get_metrics() == {"n": list(range(100))}


def test_every_command_takes_a_run_with_no_job(driver):
    process, run = driver
    assert "n  99" in command("show", run.id).stdout
    assert json.loads(command("show", run.id, "--json").stdout)["driver"] == "interactive"
    assert command("logs", run.id).stdout == ""
    assert "is empty" in command("download", run.id).stdout
    assert "Canceled" in command("cancel", run.id).stdout
    assert "cannot be rerun" in command("rerun", run.id, status=1).stderr
    process.stdin.close()
    assert (process.wait(), run.status) == (0, "Canceled")


def test_children(experiment):
    with experiment.start_logging(snapshot_directory=None) as run:
        for child in run.create_children(tag_key="alpha", tag_values=[0.1, 0.2]):
            child.log("score", float(child.tags["alpha"]))
            child.complete()
        best = next(run.get_children(tags={"alpha": 0.2}, status="Completed"))
    assert run.get_metrics(recursive=True)[best.id] == {"score": 0.2}
    assert [each.id for each in experiment.get_runs()] == [best.parent.id]
    assert best.id in command("show", run.id).stdout


def test_a_folder_over_the_snapshots_limit_does_not_stop_logging(experiment, workspace):
    with open("huge.bin", "wb") as file:
        file.truncate(MAX_BYTES + 1)
    with pytest.warns(EstimatorWarning, match=r"huge\.bin.*snapshot_directory=None"):
        run = experiment.start_logging()
    run.log("m", 1)
    run.complete()
    experiment.start_logging(snapshot_directory=None).complete()
    assert [(each.status, each.metrics) for each in workspace.list_runs()] == [
        ("Completed", {}),
        ("Completed", {"m": 1}),
    ]
    assert not workspace.store.objects.exists()


@pytest.mark.parametrize("wrong", [{"snapshot_directory": "none"}, {"run_id": "../x"}, {"tags": 3}, {"outputs": 3}])
def test_a_refused_start_leaves_no_run(experiment, workspace, wrong):
    with pytest.raises(ConfigurationError, match=next(iter(wrong))):
        experiment.start_logging(**wrong)
    assert not workspace.path.exists()
