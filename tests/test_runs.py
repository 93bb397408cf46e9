"""A run's life: status, logs, metrics, files, cancel and the time limit."""

import math
import os
import subprocess
import sys
from pathlib import Path

import pytest

from estimators import EstimatorWarning, Experiment, Run, Workspace, WorkspaceError
from tests.support import containers_of, finish, logs, plain, processes_of, two_ranks, until

CHECKPOINTING = """
    import signal, sys, time
    from mpi4py import MPI

    def save(*_):
        time.sleep(2)
        open("outputs/checkpoint", "w").write("saved")
        sys.exit(0)

    if MPI.COMM_WORLD.rank == 0:
        signal.signal(signal.SIGTERM, save)
    MPI.COMM_WORLD.barrier()
    print("ready")
    time.sleep(1000)
"""


def test_logs_metrics_and_outputs_are_live(source, tmp_path):
    script = f"""
        import os, time
        from estimators import Run
        Run.get_context().log("loss", 1.5)
        open("outputs/early.txt", "w").close()
        print("waiting")
        while not os.path.exists({str(tmp_path / "go")!r}):
            time.sleep(0.02)
        Run.get_context().log("loss", 0.5)
    """
    run = plain(source(script)).submit()
    until(lambda: "waiting" in logs(run))
    assert (run.get_status(), run.get_metrics()) == ("Running", {"loss": 1.5})
    assert "outputs/early.txt" in run.get_file_names()
    (tmp_path / "go").touch()
    details = finish(run)
    assert run.get_metrics() == {"loss": [1.5, 0.5]}
    assert details["createdTimeUtc"] <= details["startTimeUtc"] <= details["endTimeUtc"]


def test_metrics_from_python_3_6_on_two_ranks(source):
    script = """
        import os, chainer, numpy
        from estimators import Run
        run, rank = Run.get_context(), int(os.environ["RANK"])
        run.log("who", rank)
        run.log("only on %d" % rank, "text")
        for value in (numpy.float32(0.5), numpy.int64(3), numpy.bool_(True), chainer.Variable(numpy.array(2.0))):
            run.log("kinds", value)
        run.log("odd", float("nan"))
        run.log("odd", float("-inf"))
        run.log("id", run.id)
        run.complete()
    """
    run = two_ranks(source(script), use_docker=False).submit()
    finish(run)
    metrics = run.get_metrics()
    not_a_number, infinite = metrics.pop("odd")
    assert math.isnan(not_a_number)
    assert infinite == -math.inf
    assert metrics == {"who": 0, "only on 0": "text", "only on 1": "text", "kinds": [0.5, 3, True, 2.0], "id": run.id}
    assert run.get_metrics("who", rank=1) == {"who": 1}


def test_show_output_labels_whole_lines_by_rank(source, capsys):
    script = "import os\nfor n in range(500):\n    print('rank', os.environ['RANK'], n)\nprint('no newline', end='')"
    two_ranks(source(script), use_docker=False).submit().wait_for_completion(show_output=True)
    lines = capsys.readouterr().out.splitlines()
    for rank in (0, 1):
        wanted = [*(f"[rank {rank}] rank {rank} {n}" for n in range(500)), f"[rank {rank}] no newline"]
        assert [line for line in lines if line.startswith(f"[rank {rank}]")] == wanted
    assert lines[-1].endswith(" Completed.")


def test_a_script_run_by_hand_gets_an_offline_run():
    code = "from estimators import Run; r = Run.get_context(); r.log('a', 1); print(r.id[:10], r.get_metrics())"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).endswith("OfflineRun {'a': 1}\n")


def test_experiments_group_runs_and_any_process_can_open_one(source, workspace):
    folder = source()
    first = plain(folder).submit(tags={"kind": "a"})
    second = Experiment(workspace, "tuning").submit(plain(folder), tags={"kind": "b"})
    third = plain(folder).submit("tuning")
    assert (first.experiment.name, sorted(workspace.experiments)) == ("src", ["src", "tuning"])
    assert [run.id for run in second.experiment.get_runs()] == [third.id, second.id]
    assert [run.id for run in second.experiment.get_runs(tags={"kind": "b"})] == [second.id]
    assert Workspace().get_run(first.id[-8:]).get_tags() == Run(first.experiment, first.id).tags == {"kind": "a"}


def test_another_workspace_holds_its_own_runs(source, workspace, tmp_path):
    run = plain(source()).submit(workspace=Workspace(path=tmp_path / "other"))
    finish(run)
    assert run.path.parent.parent == tmp_path / "other"
    with pytest.raises(WorkspaceError, match="There is no run"):
        workspace.get_run(run.id)


@pytest.mark.parametrize("name", ["..", "../workspace", "/etc", "."])
def test_a_path_is_not_a_run(source, workspace, name):
    finish(plain(source()).submit("../../escape"))
    with pytest.raises(WorkspaceError, match="There is no run"):
        workspace.get_run(name)
    assert not list(workspace.path.parent.parent.glob("escape*"))


def test_kept_folders_and_downloads(source, tmp_path):
    script = f"""
        import os
        for name in ("outputs/a/model.bin", "logs/events", "result/log", "scratch/big.tmp", "scratch/best"):
            os.makedirs(os.path.dirname(name), exist_ok=True)
            open(name, "w").write(name)
        os.symlink("../scratch/best", "outputs/best")
        os.symlink(os.path.abspath("outputs/a/model.bin"), "outputs/latest")
        os.symlink({str(tmp_path / "settings.yml")!r}, "outputs/outside")
    """
    run = plain(source(script), outputs=["result"]).submit()
    with pytest.warns(EstimatorWarning, match="not kept: scratch/best, scratch/big.tmp"):
        finish(run)
    kept = [name for name in run.get_file_names() if not name.startswith("console/")]
    assert kept == ["logs/events", "outputs/a/model.bin", "outputs/best", "outputs/latest", "result/log"]
    run.download_file("./outputs/best", "copy/best.bin")
    run.download_files("outputs", "flat", append_prefix=False)
    assert Path("copy/best.bin").read_text() == "scratch/best"
    assert Path("flat/a/model.bin").read_text() == Path("flat/latest").read_text() == "outputs/a/model.bin"
    with pytest.raises(WorkspaceError, match="Did you mean 'outputs/a/model"):
        run.download_file("outputs/model.bin")
    with pytest.raises(WorkspaceError, match="no file"):
        run.download_file("outputs/../run.json")


@pytest.mark.parametrize("use_docker", [True, False])
def test_cancel_lets_a_rank_checkpoint(docker, source, use_docker):
    run = two_ranks(source(CHECKPOINTING), use_docker=use_docker).submit()
    until(lambda: logs(run).count("] ready") == 2)
    run.cancel()
    assert (run.get_status(), containers_of(run), processes_of(run)) == ("Canceled", [], [])
    assert (run.path / "outputs/checkpoint").read_text() == "saved"


def test_cancel_kills_a_script_that_ignores_it(source):
    script = "import signal, time\nsignal.signal(signal.SIGTERM, signal.SIG_IGN)\nprint('ready')\ntime.sleep(1000)"
    run = plain(source(script)).submit()
    until(lambda: "ready" in logs(run))
    run.cancel()
    assert (run.get_status(), processes_of(run)) == ("Canceled", [])


@pytest.mark.parametrize("status", ["Queued", "Running"])
def test_cancel_before_the_container_is_up_leaves_nothing(docker, source, status):
    run = two_ranks(source("import time; time.sleep(1000)")).submit()
    until(lambda: status in ("Queued", run.get_status()))
    run.cancel()
    assert (run.get_status(), containers_of(run), processes_of(run)) == ("Canceled", [], [])


def test_cancel_after_the_end_changes_nothing(source):
    run = plain(source()).submit()
    finish(run)
    run.cancel()
    assert run.get_status() == "Completed"


def test_the_time_limit_cancels_with_sigterm_and_says_why(source):
    script = """
        import signal, sys, time
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(print("told to stop")))
        time.sleep(1000)
    """
    run = plain(source(script), max_run_duration_seconds=4).submit()
    assert "max_run_duration_seconds is 4" in finish(run, "Canceled")["error"]["message"]
    assert "told to stop" in logs(run)


def test_a_user_managed_job_has_the_callers_python_and_variables(source, monkeypatch):
    monkeypatch.setenv("INHERITED", "hunter2")
    run = plain(source("import os, sys; print(sys.executable, len(os.environ['INHERITED']))")).submit()
    finish(run)
    assert logs(run, rank=0) == f"{sys.executable} 7\n"
    files = [Path(parent, name) for parent, _, names in os.walk(run.path) for name in names]
    assert not any(b"hunter2" in path.read_bytes() for path in files)
