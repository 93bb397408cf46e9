"""Runs wait in order for the cores and GPUs that they need."""

import getpass
import os
import shutil
import signal
from pathlib import Path

import psutil
import pytest

from estimators import Resources, Workspace
from estimators.runtime.system import usable_cores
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


def test_workspaces_share_one_queue_and_a_run_says_what_it_waits_for(submit, source, tmp_path):
    first = started(submit(cores=usable_cores()))
    second = waiting(plain(source(HOLD)).submit(workspace=Workspace(path=tmp_path / "another")))
    third = waiting(submit())
    assert first.id in until(lambda: second.get_details()["waitingFor"])
    assert until(lambda: third.get_details()["waitingFor"]) == f"its turn, after {getpass.getuser()}'s {second.id}"
    release(first)
    assert release(second)["waitingFor"] is None


def test_runs_go_on_when_the_queues_folder_is_cleaned_out(submit):
    first = started(submit(cores=usable_cores()))
    second = waiting(submit())
    queue = Path(os.environ["ESTIMATORS_QUEUE"])
    assert queue.stat().st_mode & 0o7777 == 0o1777
    shutil.rmtree(queue, ignore_errors=True)
    release(second)
    release(first)


def test_a_stopped_supervisor_holds_nobody_up_for_long(submit):
    first = started(submit())
    large = waiting(submit(cores=usable_cores()))
    small = waiting(submit())
    supervisor = psutil.Process(large.get_details()["supervisor"]["pid"])
    supervisor.suspend()
    try:
        until(lambda: supervisor.status() == psutil.STATUS_STOPPED)
        for claim in Path(os.environ["ESTIMATORS_QUEUE"]).glob("0*"):
            os.utime(claim, (0, 0))
        release(small)
    finally:
        supervisor.resume()
    release(first)
    release(large)


# There is no GPU to test on, so this stands in for the driver's reports.
NVIDIA_SMI = """
    #!/bin/sh
    case "$1" in
      --query-compute-apps=gpu_uuid,pid,process_name) cat "${0%/*}/processes" ;;
      --query-gpu=uuid,memory.used,memory.total) cat "${0%/*}/memory" ;;
      --query-gpu=index,uuid) printf '0, GPU-a\\n1, GPU-b\\n' ;;
      *) printf '0, GPU-a, Card, 7.0\\n1, GPU-b, Card, 7.0\\n' ;;
    esac
"""


@pytest.fixture
def driver(source, monkeypatch):
    reports = {"processes": "GPU-b, 7, nvidia-cuda-mps-server", "memory": "GPU-a, 500, 16000\nGPU-b, [N/A], [N/A]"}
    tools = source(files={"nvidia-smi": NVIDIA_SMI, **reports}, name="bin")
    (tools / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(tools), prepend=":")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    return tools


def cards_of(run):
    return logs(started(run), rank=0).split()[1]


def test_each_run_gets_its_own_card_however_it_is_named(submit, driver, monkeypatch):
    first = submit(gpus=1)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "GPU-a,GPU-b")
    second = submit(gpus=1)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
    assert (cards_of(first), cards_of(second)) == ("0", "GPU-b")
    both = waiting(submit(gpus=2))
    release(first)
    until(lambda: both.get_details()["waitingFor"] == f"2 GPUs (1 held by {getpass.getuser()}'s {second.id})")
    release(second)
    assert cards_of(both) == "0,1"


@pytest.mark.parametrize("report", [("processes", "GPU-a, 4321, python"), ("memory", "GPU-a, 9000, 16000")])
def test_a_card_that_is_busy_with_an_outside_process_is_skipped(submit, source, driver, report):
    (driver / report[0]).write_text(report[1])
    both = waiting(submit(gpus=2))
    assert until(lambda: both.get_details()["waitingFor"]).startswith("2 GPUs (GPU 0 is busy with")
    every_free_one = plain(source(HOLD), use_gpu=True).submit()
    assert cards_of(every_free_one) == "1"
    release(every_free_one)
    (driver / report[0]).write_text("")
    assert cards_of(both) == "0,1"


def test_a_busy_card_is_used_on_request(submit, driver, monkeypatch):
    (driver / "processes").write_text("GPU-a, 4321, python")
    monkeypatch.setenv("ESTIMATORS_USE_BUSY_GPUS", "1")
    assert cards_of(submit(gpus=1)) == "0"


CLIENT = """
    from estimators import Estimator
    estimator = Estimator("inner", entry_script="show.py", user_managed=True, use_gpu=True)
    for run in [estimator.submit(), estimator.submit()]:
        run.wait_for_completion()
        run.print_logs(rank=0)
"""
SUBMITTING = """
    import os, subprocess, sys, time
    print("has")
    while not os.path.exists("outputs/go"):
        time.sleep(0.02)
    subprocess.run([sys.executable, "-E", "client.py"], check=True)
"""


def test_a_job_that_waits_for_runs_of_its_own_does_not_wait_for_ever(submit, source, driver):
    files = {"client.py": CLIENT, "inner/show.py": "import os; print(os.environ['CUDA_VISIBLE_DEVICES'])"}
    folder = source(SUBMITTING, files, name="outer")
    outer = started(plain(folder, resources=Resources(cores=usable_cores(), gpus=1)).submit())
    (driver / "processes").write_text("GPU-a, 4321, python")
    behind = waiting(submit(cores=usable_cores()))
    release(outer)
    assert logs(outer, rank=0) == "has\n0\n0\n"
    release(behind)
