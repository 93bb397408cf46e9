"""Runs wait in order for the cores and GPUs that they need."""

import os
import shutil
import signal

import pytest

from estimators import Resources
from estimators.store.system import usable_cores
from tests.support import finish, logs, plain, processes_of, until

HOLD = """
    import os, time
    print("has", os.getenv("CUDA_VISIBLE_DEVICES"))
    while not os.path.exists("outputs/go"):
        time.sleep(0.02)
"""

pytestmark = pytest.mark.skipif(usable_cores() < 2, reason="sharing needs two cores")


@pytest.fixture
def submit(source):
    return lambda **resources: plain(source(HOLD), resources=Resources(**resources)).submit()


def started(run):
    until(lambda: "has" in logs(run, rank=0))
    return run


def waiting(run):
    until(lambda: "Queued behind other runs" in logs(run))
    assert run.get_status() == "Queued"
    return run


def release(run):
    (started(run).path / "work/outputs/go").touch()
    return finish(run)


def test_runs_that_fit_run_together_and_the_next_waits(submit):
    first, second = started(submit(cores=usable_cores() - 1)), started(submit())
    third = waiting(submit())
    release(second)
    release(third)
    assert first.get_status() == "Running"


def test_a_small_run_does_not_overtake_a_large_one(submit):
    first = started(submit())
    large, small = waiting(submit(cores=usable_cores())), waiting(submit())
    release(first)
    started(large)
    assert small.get_status() == "Queued"
    release(large)
    release(small)


@pytest.mark.filterwarnings("ignore:resources.cores")
def test_a_run_larger_than_the_machine_runs_alone(submit):
    first = started(submit())
    huge = waiting(submit(cores=usable_cores() + 5))
    release(first)
    started(huge)
    waiting(submit())


def test_a_queued_run_can_be_canceled_and_its_time_limit_has_not_begun(submit, source):
    first = started(submit(cores=usable_cores()))
    canceled = waiting(submit())
    limited = waiting(plain(source(), max_run_duration_seconds=0.001).submit())
    canceled.cancel()
    assert (canceled.get_status(), canceled.get_details()["startTimeUtc"]) == ("Canceled", None)
    assert (first.get_status(), limited.get_status()) == ("Running", "Queued")


@pytest.mark.parametrize("deleted", [False, True])
def test_a_dead_run_blocks_nobody_even_if_no_one_looks_at_it(submit, deleted):
    dead = started(submit(cores=usable_cores()))
    for pid in (dead.get_details()["supervisor"]["pid"], *(process.pid for process in processes_of(dead)[::-1])):
        os.kill(pid, signal.SIGKILL)
    if deleted:
        shutil.rmtree(dead.path)
    release(submit())


def test_each_run_gets_its_own_card(submit, source, monkeypatch):
    # There is no GPU to test on, so this stands in for the driver's report.
    report = "#!/bin/sh\necho '0, GPU-a, Card, 7.0'\necho '1, GPU-b, Card, 7.0'"
    tools = source(files={"nvidia-smi": report}, name="bin")
    (tools / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(tools), prepend=":")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    first, second = started(submit(gpus=1)), started(submit(gpus=1))
    assert (logs(first, rank=0), logs(second, rank=0)) == ("has 0\n", "has 1\n")
    both = waiting(submit(gpus=2))
    release(first)
    assert both.get_status() == "Queued"
    release(second)
    assert logs(started(both), rank=0) == "has 0,1\n"
