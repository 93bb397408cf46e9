"""Restarts and reruns."""

import shutil

import pytest

from estimators import Estimator, EstimatorWarning
from tests.support import SAMPLE, containers_of, failure, finish, logs, plain, two_ranks, until

RESUMING = """
    import os
    from mpi4py import MPI
    from estimators import Run
    done = len(os.listdir("outputs"))
    MPI.COMM_WORLD.barrier()
    print("resuming from", done)
    Run.get_context().log("step", done)
    MPI.COMM_WORLD.barrier()
    if MPI.COMM_WORLD.rank == 1 and done < 2:
        open("outputs/step-%d" % done, "w").close()
        raise RuntimeError("crash %d" % done)
    MPI.COMM_WORLD.barrier()
"""


@pytest.mark.parametrize("use_docker", [True, False])
def test_a_restart_keeps_the_outputs_and_has_its_own_logs(docker, source, use_docker):
    run = two_ranks(source(RESUMING), max_restarts=3, use_docker=use_docker).submit()
    with pytest.warns(EstimatorWarning, match="Attempt . of 4 failed"):
        details = finish(run)
    assert (details["attempt"], run.get_metrics(), containers_of(run)) == (3, {"step": [0, 1, 2]}, [])
    texts = [(run.path / f"console/rank-1{mark}.log").read_text() for mark in ("", ".attempt-2", ".attempt-3")]
    assert [text.splitlines()[0] for text in texts] == [f"resuming from {number}" for number in range(3)]
    assert logs(run, rank=1) == f"{texts[0]}Attempt 2\n{texts[1]}Attempt 3\n{texts[2]}"


def test_restarts_run_out(source):
    run = two_ranks(source(RESUMING), max_restarts=1, use_docker=False).submit()
    with pytest.warns(EstimatorWarning, match="crash 0"):
        assert "crash 1" in failure(run)


def test_a_cancel_is_not_restarted(source):
    run = plain(source("import time; print('up'); time.sleep(1000)"), max_restarts=5).submit()
    until(lambda: "up" in logs(run))
    run.cancel()
    assert finish(run, "Canceled")["attempt"] == 1


def test_a_rerun_has_the_same_weights_with_the_source_edited_and_the_cache_emptied(docker, tmp_path, monkeypatch):
    folder = shutil.copytree(SAMPLE, tmp_path / "digits")
    first = two_ranks(folder, script_params={"--epochs": 3, "--seed": 7}).submit()
    before = finish(first)["ranIn"]["prefix"]
    (folder / "train.py").write_text("raise SystemExit('edited')")
    monkeypatch.setenv("ESTIMATORS_CACHE", str(tmp_path / "empty cache"))
    second = first.rerun()
    details = finish(second)
    assert (details["rerunOf"], second.experiment.name) == (first.id, "digits")
    assert details["ranIn"]["prefix"] != before
    assert second.get_metrics() == first.get_metrics()
    assert len(first.get_metrics()["weights_sha256"]) == 64
    shutil.rmtree(tmp_path / "empty cache")


def test_a_rerun_takes_the_runs_lock_and_not_a_new_solve(source):
    first = Estimator(
        source("import six; print(six.__version__)"),
        entry_script="train.py",
        use_docker=False,
        pip_packages=["six==1.16.0"],
    ).submit()
    finish(first)
    # As if the run had asked for any version, in the days when that was the newest.
    job = first.path / "job.json"
    job.write_text(job.read_text().replace("six==1.16.0", "six"))
    second = first.rerun()
    finish(second)
    assert logs(second, rank=0) == "1.16.0\n"
