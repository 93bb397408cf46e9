"""Sweeps with real trials."""

import json
import shutil
import subprocess
import sys
from contextlib import suppress

import psutil
import pytest

from estimators import (
    BanditPolicy,
    BayesianParameterSampling,
    ConfigurationError,
    Estimator,
    EstimatorWarning,
    Experiment,
    GridParameterSampling,
    HyperDriveConfig,
    HyperDriveRun,
    PrimaryMetricGoal,
    Run,
    ScriptRunConfig,
    Secret,
    WorkspaceError,
    choice,
    uniform,
)
from estimators.store.secrets import private_folder
from tests.support import ROOT, command, failure, finish, logs, plain, processes_of, until

SCRIPT = """
import argparse, os, pathlib, time
from estimators import Run
parser = argparse.ArgumentParser()
parser.add_argument("--x", type=float)
parser.add_argument("--held", type=float, nargs="*", default=[])
parser.add_argument("--desk")
parser.add_argument("--resume-from")
given = parser.parse_args()
desk = pathlib.Path(given.desk)
with open(desk / "starts", "a") as starts:
    print(given.x, file=starts)
assert given.x >= 0, "x is negative"
before = float(pathlib.Path(given.resume_from, "total").read_text()) if given.resume_from else 0
pathlib.Path("outputs/total").write_text(str(before + given.x))
Run.get_context().log("Score", before + given.x)
while given.x in given.held and not (desk / "go").exists():
    time.sleep(0.02)
"""


@pytest.fixture
def sweep(source, tmp_path):
    """`sweep(values)` submits a grid over --x. Trials whose x is `held` wait for the file `go`."""

    def submit(values, held=(), metric="Score", goal=PrimaryMetricGoal.MAXIMIZE, **options):
        estimator = plain(source(SCRIPT), script_params={"--desk": str(tmp_path), "--held": list(held)})
        sampling = options.pop("sampling", None) or GridParameterSampling({"x": choice(values)})
        options = {"max_total_runs": 20, "max_concurrent_runs": 1} | options
        return HyperDriveConfig(sampling, metric, goal, estimator=estimator, **options).submit()

    return submit


def starts(tmp_path):
    return [float(line) for line in (tmp_path / "starts").read_text().split()] if (tmp_path / "starts").exists() else []


def statuses(run):
    return [trial.status for trial in sorted(run.get_trials())]


def warnings(details):
    return " ".join(warning["message"] for warning in details["warnings"])


def test_a_grid_finds_the_best_run(sweep, workspace):
    submitted = sweep([2, -1, 1, 3], goal=PrimaryMetricGoal.MINIMIZE, max_concurrent_runs=None)
    details = finish(submitted)
    assert "1 of 4 trials failed" in warnings(details) and "x is negative" in warnings(details)
    run = workspace.get_run(submitted.id)
    assert isinstance(run, HyperDriveRun) and run.type == "hyperdrive"
    best = run.get_best_run_by_primary_metric()
    assert best.get_details()["runDefinition"]["arguments"][-2:] == ["--x", "1"]
    assert (best.parent.id, best.get_metrics(), best.tags["hyperparameters"]) == (run.id, {"Score": 1}, '{"x": 1}')
    assert run.get_metrics()[best.id] == {"Score": 1}
    assert run.get_hyperparameters()[best.id] == '{"x": 1}'
    assert run.get_series()["best Score"][-1] == 1

    def ranked(**options):
        return [each["best_primary_metric"] for each in run.get_children_sorted_by_primary_metric(**options)]

    assert (ranked(), ranked(reverse=True), ranked(top=1)) == ([1, 2, 3, None], [3, 2, 1, None], [1])
    assert ranked(discard_no_metric=True) == [1, 2, 3]
    assert [each.id for each in Experiment(workspace, "src").get_runs()] == [run.id]
    listed = json.loads(command("runs", "--json").stdout)
    assert sorted(each["driver"] for each in listed) == ["job"] * 4 + ["sweep"]
    assert best.id in command("show", run.id).stdout and f"{best.id} Completed" in logs(run)
    with pytest.raises(WorkspaceError, match="not a sweep"):
        HyperDriveRun(run.experiment, best.id)


def test_a_bayesian_sweep_keeps_to_its_limits_and_can_be_rerun(sweep):
    run = sweep(None, sampling=BayesianParameterSampling({"--x": uniform(0, 1)}), max_total_runs=2)
    finish(run)
    first, second = (run.experiment.workspace.get_run(trial.id).get_details() for trial in sorted(run.get_trials()))
    assert first["endTimeUtc"] <= second["createdTimeUtc"]
    finish(again := run.rerun())
    assert list(again.get_hyperparameters().values()) == list(run.get_hyperparameters().values())


def test_a_policy_stops_a_poor_trial(sweep):
    run = sweep([10, 1, 9.5], held=[1], policy=BanditPolicy(slack_factor=0.1), max_concurrent_runs=2)
    finish(run)
    assert statuses(run) == ["Completed", "Canceled", "Completed"]
    assert next(run.get_children(status="Canceled")).tags["stopped_by"] == "BanditPolicy at interval 1"


def test_a_misspelt_metric_is_reported_with_the_names_logged(sweep, tmp_path):
    run = sweep([1], held=[1], metric="score")
    with pytest.warns(EstimatorWarning, match="still running"):
        assert run.get_best_run_by_primary_metric() is None
    (tmp_path / "go").touch()
    with pytest.warns(EstimatorWarning, match="were logged: 'Score'. Did you mean 'Score'"):
        finish(run)
    with pytest.warns(EstimatorWarning, match="were logged: 'Score'"):
        assert run.get_best_run_by_primary_metric() is None


def test_a_sweep_fails_when_all_its_trials_do(sweep):
    assert "x is negative" in failure(sweep([-1, -2]))


def test_a_sweep_ends_at_a_build_that_fails(source):
    estimator = Estimator(source(), entry_script="train.py", use_docker=False, conda_packages=["python=0.0.1"])
    grid = GridParameterSampling({"x": choice(1, 2, 3)})
    run = HyperDriveConfig(grid, "a", "maximize", 3, 1, estimator=estimator).submit()
    assert "could not be prepared" in failure(run)
    assert statuses(run) == ["Failed"]


def test_a_sweep_outlives_its_client_and_supervisor(source, tmp_path, workspace):
    client = f"""
from estimators import *
parameters = {{"--desk": {str(tmp_path)!r}, "--held": 2}}
estimator = Estimator({str(source(SCRIPT))!r}, entry_script="train.py", user_managed=True, script_params=parameters)
grid = GridParameterSampling({{"x": choice(1, 2, 3)}})
print(HyperDriveConfig(grid, "Score", "maximize", 3, 1, estimator=estimator).submit().id)
"""
    run = workspace.get_run(subprocess.check_output([sys.executable, "-c", client], text=True).strip())
    until(lambda: starts(tmp_path) == [1, 2])
    (tmp_path / "src/train.py").write_text("raise SystemExit('edited since')")
    first = psutil.Process(run.get_details()["supervisor"]["pid"])
    first.kill()
    until(lambda: not first.is_running() or first.status() == "zombie")
    shutil.rmtree(workspace.get_run(f"{run.id}_0").path)  # A finished trial is not repeated, even so.
    (tmp_path / "go").touch()
    until(lambda: len(starts(tmp_path)) > 2)  # With nobody looking at the sweep.
    assert finish(run)["supervisor"]["pid"] != first.pid
    assert starts(tmp_path) == [1, 2, 3]
    assert run.get_best_run_by_primary_metric().get_metrics() == {"Score": 3}


def test_supervisors_killed_at_any_moment_repeat_no_trial(sweep, tmp_path):
    run = sweep([1, 2, 3, 4], max_concurrent_runs=2)
    for number in range(4):
        until((run.path.parent / f"{run.id}_{number}").exists)
        for each in (run, run.experiment.workspace.get_run(f"{run.id}_{number}")):
            with suppress(psutil.NoSuchProcess):
                if (details := each.get_details())["status"] != "Completed" and details["supervisor"]["pid"]:
                    psutil.Process(details["supervisor"]["pid"]).kill()
        until(lambda: run.get_status() == "Completed" or len(run.get_trials()) > min(number + 1, 3))  # noqa: B023
    finish(run)
    assert sorted(starts(tmp_path)) == [1, 2, 3, 4] and statuses(run) == ["Completed"] * 4


def test_a_canceled_sweep_is_resumed_without_its_finished_trials(sweep, tmp_path):
    first = sweep([5, 2, 3], held=[2])
    until(lambda: first.get_metrics().get(f"{first.id}_1"))
    with pytest.raises(ConfigurationError, match="has not ended"):
        sweep([5], resume_from=first)
    Run(first.experiment, first.id).cancel()
    assert (first.get_status(), statuses(first)) == ("Canceled", ["Completed", "Canceled"])
    assert not any(processes_of(child) for child in first.get_children())

    second = sweep([5, 2, 3], resume_from=first, resume_child_runs=list(first.get_children(status="Canceled")))
    finish(second)
    assert starts(tmp_path) == [5, 2, 2, 3]
    assert second.get_best_run_by_primary_metric().id == f"{first.id}_0"
    assert second.get_best_run_by_primary_metric(include_resume_from_runs=False).get_metrics() == {"Score": 2 + 2}
    with pytest.warns(EstimatorWarning, match="started no trial"):
        finish(sweep([5, 2, 3], resume_from=[second]))


def test_the_time_limit_cancels_what_is_unfinished(sweep):
    run = sweep([1, 2], held=[1], max_duration_minutes=0.01, custom_run_id="limited")
    assert "max_duration_minutes" in warnings(finish(run))
    assert set(statuses(run)) <= {"Canceled"} and run.id == "limited"
    with pytest.raises(ConfigurationError, match="already a run"):
        sweep([1], custom_run_id="limited")


def test_a_custom_id_is_refused_only_if_it_or_a_trials_id_is_taken(sweep, workspace):
    for run_id in ("tunes", "tune-2", "taken_3"):
        Experiment(workspace, "others").start_logging(run_id=run_id, snapshot_directory=None).complete()
    with pytest.raises(ConfigurationError, match="already a run 'taken_3'"):
        sweep([1], custom_run_id="taken")
    run = sweep([1], custom_run_id="tune")
    finish(run)
    assert run.id == "tune"


def test_a_command_gets_values_as_text_and_secrets_stay_out_of_records(source, monkeypatch, workspace):
    monkeypatch.setenv("TOKEN", "hunter2-hunter2")
    value = "a b; $(touch spoilt) 'c'"
    script = "import os, sys; print(sys.argv[1:], len(os.environ['TOKEN']))"
    for line, expected in [("", ["--the-name", value]), (' "$AZUREML_SWEEP_the_name"', [value])]:
        config = ScriptRunConfig(source(script), command=f"python train.py{line}")
        config.run_config.environment.python.user_managed_dependencies = True
        config.run_config.environment_variables = {"TOKEN": Secret("TOKEN")}
        grid = GridParameterSampling({"--the-name": choice(value)})
        run = Experiment(workspace, "shell").submit(HyperDriveConfig(grid, "a", "maximize", 1, run_config=config))
        finish(run)
        assert f"{expected} 15" in logs(next(run.get_children()))
        assert not private_folder(run.id).exists()
    assert not any(b"hunter2" in path.read_bytes() for path in workspace.path.rglob("*") if path.is_file())


def test_the_sample_sweep(base_image, workspace):
    output = subprocess.check_output([sys.executable, ROOT / "samples/sweep.py", "2"], text=True)
    assert "The best trial" in output
    sweep = next(Experiment(workspace, "digits").get_runs())
    assert sweep.get_trials()[0].best > 0.5
    assert len({(child.path / "lock.json").read_text() for child in (sweep, *sweep.get_children())}) == 1
