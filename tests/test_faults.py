"""Real faults. After each the status is true and says why, the metrics are whole, and nothing is left."""

import os
import shutil
import signal
import subprocess
import sys
from contextlib import suppress

import psutil
import pytest

from estimators import Estimator, EstimatorWarning, Gloo, Resources, Workspace, WorkspaceError
from estimators.runs.record import read_run
from estimators.runtime.records import RunFolder
from tests.support import (
    command,
    containers_of,
    copy_live,
    failure,
    finish,
    logs,
    missing_service,
    plain,
    processes_of,
    two_ranks,
    until,
)

# It logs, leaves behind a daemon that is as hard to find as can be, and waits to be let go.
STUBBORN = """
    import os, signal, sys, time
    from estimators import Run
    if os.fork() == 0:
        os.setsid()
        if os.fork() == 0:
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
            os.closerange(0, 1024)
            os.execve(sys.executable, [sys.executable, "-c", "import time; time.sleep(1000)"], {})
        os._exit(0)
    for number in range(100):
        Run.get_context().log("number", number)
    print("logged")
    while not os.path.exists("go"):
        time.sleep(0.02)
    open("outputs/done", "w").close()
"""
WHERE = pytest.mark.parametrize("use_docker", [True, False], ids=["docker", "host"])


def running(source, use_docker):
    run = two_ranks(source(STUBBORN), use_docker=use_docker, outputs=["go"]).submit()
    until(lambda: logs(run).count("] logged") == 2 and sum(map(is_daemon, processes_of(run))) == 2)
    return run


def is_daemon(process):
    return "import time; time.sleep(1000)" in (process.info["cmdline"] or [])


def let_go(run):
    (run.path / "work/go").touch()


def recorded_status(run):
    """Without replacing a dead supervisor, as any other look at the run would."""
    return read_run(RunFolder(str(run.path)))["status"]


def kill(*pids):
    for pid in pids:
        with suppress(psutil.NoSuchProcess):
            psutil.Process(pid).kill()
    until(lambda: not any(map(is_alive, pids)))


def is_alive(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() != "zombie"
    return False


def supervisor(run):
    return run.get_details()["supervisor"]["pid"]


def assert_clean(run):
    assert [run.get_metrics(rank=rank) for rank in (0, 1)] == [{"number": list(range(100))}] * 2
    assert (containers_of(run), processes_of(run)) == ([], [])


@WHERE
@pytest.mark.parametrize("ending", ["Completed", "Canceled"])
def test_no_daemon_outlives_its_run(docker, source, use_docker, ending):
    run = running(source, use_docker)
    let_go(run) if ending == "Completed" else run.cancel()
    finish(run, ending)
    assert_clean(run)


CLIENT = """
import sys
from estimators import Chainer
chosen = {"framework_version": "7.0.0", "process_count_per_node": 2, "outputs": ["go"]}
estimator = Chainer(sys.argv[1], entry_script="train.py", **chosen)
estimator.submit().wait_for_completion(show_output=True)
"""


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT], ids=["SIGKILL", "Ctrl-C"])
def test_the_run_outlives_its_client(docker, source, workspace, number):
    line = [
        sys.executable,
        "-c",
        "import signal; signal.signal(2, signal.default_int_handler)" + CLIENT,
        source(STUBBORN),
    ]
    with subprocess.Popen(
        line, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, start_new_session=True
    ) as client:
        run = workspace.get_run(client.stdout.readline().split()[1])
        until(lambda: "logged" in client.stdout.readline())
        os.killpg(client.pid, number)
        said = client.stderr.read()
    if number == signal.SIGINT:
        assert f"The run goes on. `estimators logs -f {run.id}` follows it, and `estimators cancel {run.id}`" in said
    assert run.get_status() == "Running"
    let_go(run)
    finish(run)
    assert_clean(run)


@WHERE
def test_the_supervisor_is_killed_while_running_and_the_job_goes_on(docker, source, use_docker):
    run = running(source, use_docker)
    first = supervisor(run)
    kill(first)
    assert run.get_status() == "Running"
    assert supervisor(run) != first
    kill(supervisor(run))
    let_go(run)
    until(lambda: len(list(run.path.glob("ranks/*.exit"))) == 2)
    assert recorded_status(run) == "Running"
    finish(run)
    assert "outputs/done" in run.get_file_names()
    assert_clean(run)


def test_the_supervisor_is_killed_while_queued(source):
    blocker = plain(source("import time; time.sleep(1000)"), resources=Resources(cores=os.cpu_count())).submit()
    run = plain(source("print('once')")).submit()
    until(lambda: "Queued" in logs(run))
    kill(supervisor(run))
    blocker.cancel()
    with pytest.warns(EstimatorWarning, match="inherits the variables of the process that replaced it"):
        finish(run)
    assert logs(run, rank=0) == "once\n"


@pytest.mark.filterwarnings("ignore:The supervisor was replaced")
def test_the_supervisor_is_killed_while_preparing(source, tmp_path):
    # The first build of this package hangs, and says which process it is.
    setup = f"""
        import os, setuptools, time
        if not os.path.exists({str(tmp_path / "builder")!r}):
            os.symlink(str(os.getpid()), {str(tmp_path / "builder")!r} + "-pid")
            open({str(tmp_path / "builder")!r}, "w").close()
            time.sleep(1000)
        setuptools.setup(name="slow", version="1", py_modules=[])
    """
    folder = source("print('once')", {"../slow/setup.py": setup})
    run = Estimator(folder, entry_script="train.py", use_docker=False, pip_packages=["../slow"]).submit()
    until((tmp_path / "builder").exists)
    kill(supervisor(run))
    assert recorded_status(run) == "Preparing"
    finish(run)
    assert logs(run, rank=0) == "once\n"
    assert not is_alive(int(os.readlink(tmp_path / "builder-pid")))


def test_the_supervisor_is_killed_while_finalizing(source):
    script = """
        import os
        for number in range(5000):
            open("outputs/%d" % number, "w").close()
    """
    run = plain(source(script)).submit()
    pid = supervisor(run)
    while (status := recorded_status(run)) not in ("Finalizing", "Completed", "Failed"):
        continue
    kill(pid)
    assert status == recorded_status(run) == "Finalizing"
    finish(run)
    assert len(os.listdir(run.path / "outputs")) == 5000
    assert not (run.path / "work").exists()


def process_of_rank(run, rank, wrapper):
    def matches(process):
        line = process.cmdline()
        own = "estimators.wrapper" in line if wrapper else any(word.endswith("boot.py") for word in line)
        return own and process.environ().get("OMPI_COMM_WORLD_RANK") == str(rank)

    return next(process.pid for process in processes_of(run) if process.is_running() and matches(process))


@WHERE
@pytest.mark.parametrize(("wrapper", "said"), [(False, "rank 1 was killed by SIGKILL"), (True, "was cut short")])
def test_a_rank_is_killed(docker, source, use_docker, wrapper, said):
    run = running(source, use_docker)
    kill(process_of_rank(run, 1, wrapper))
    assert said in failure(run)
    assert_clean(run)


def test_the_container_is_killed(docker, source):
    run = running(source, True)
    subprocess.run(["docker", "kill", *containers_of(run)], check=True)
    assert "The container exited with status 137" in failure(run)
    assert_clean(run)


def test_only_the_docker_client_is_killed(docker, source):
    run = running(source, True)
    kill(int((run.path / "launcher.pid").read_text()))
    let_go(run)
    finish(run)
    assert_clean(run)


@WHERE
def test_everything_is_killed_at_once(docker, source, use_docker):
    run = running(source, use_docker)
    victims = [each for each in processes_of(run) if not is_daemon(each)]
    victims.append(psutil.Process(supervisor(run)))
    for process in victims:
        process.suspend()
    kill(*(process.pid for process in reversed(victims)))
    assert recorded_status(run) == "Running"
    assert "left no record of its end" in failure(run)
    assert_clean(run)


def test_out_of_memory(docker, source):
    script = STUBBORN.replace('open("outputs/done", "w").close()', "hoard = [b'x' * 10**7 for _ in range(100)]")
    run = two_ranks(source(script), resources=Resources(memory="200m"), outputs=["go"]).submit()
    until(lambda: logs(run).count("] logged") == 2)
    let_go(run)
    assert "The container ran out of memory" in failure(run)
    assert_clean(run)


@pytest.mark.parametrize(
    ("layout", "hoarder"),
    [
        ({"distributed_training": Gloo(), "process_count_per_node": 2}, "hoard()"),
        (
            {"distributed_training": Gloo(), "process_count_per_node": 2},
            "sys.exit(bool(os.wait()) if os.fork() else hoard())",
        ),
        ({"distributed_training": Gloo(), "node_count": 2}, "hoard()"),
    ],
    ids=["a rank", "its data loader", "another node"],
)
def test_out_of_memory_while_the_container_lives_on(docker, source, layout, hoarder):
    script = f"""
        import os, signal, sys, time
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        hoard = lambda: [b"x" * 10**7 for _ in range(100)]
        if os.environ["ESTIMATORS_RANK"] == "0":
            time.sleep(1000)
        {hoarder}
    """
    run = Estimator(source(script), entry_script="train.py", resources=Resources(memory="200m"), **layout).submit()
    which = " of rank 1" if "node_count" in layout else ""
    assert f"The container{which} ran out of memory" in failure(run)
    assert not processes_of(run)
    assert not containers_of(run)


@WHERE
def test_not_every_kill_is_for_lack_of_memory(docker, source, use_docker):
    run = two_ranks(source("import os; os.kill(os.getpid(), 9)"), use_docker=use_docker).submit()
    assert "killed by SIGKILL" in failure(run)
    assert "ran out of memory" not in failure(run)


@pytest.fixture
def small_disk(tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=4m", "tmpfs", disk], capture_output=True).returncode:
        missing_service("mounting a small disk needs root")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


@WHERE
def test_the_disk_fills(docker, source, small_disk, use_docker):
    # The ranks append, or the later one would empty the file and so the disk.
    script = STUBBORN.replace('open("outputs/done", "w").close()', 'open("outputs/big", "ab").write(b"x" * 10**7)')
    workspace = Workspace(path=small_disk)
    run = two_ranks(source(script), use_docker=use_docker, outputs=["go"]).submit(workspace=workspace)
    until(lambda: logs(run).count("] logged") == 2)
    let_go(run)
    assert "No space is left on the disk" in failure(run)
    assert_clean(run)
    assert [each.status for each in workspace.list_runs()] == ["Failed"]


def test_a_submission_to_a_full_disk_leaves_nothing(source, small_disk):
    workspace = Workspace(path=small_disk)
    with pytest.raises(WorkspaceError, match="No space left on device") as caught:
        plain(source(files={"big": "x" * 10**7})).submit(workspace=workspace)
    assert "free space" in caught.value.hint
    assert os.listdir(small_disk / "runs") == []


def test_a_torn_line_of_metrics_loses_nothing_else(source):
    script = """
        import os
        from estimators import Run
        Run.get_context().log("loss", int(os.environ["ESTIMATORS_ATTEMPT"]))
        with open(os.environ["ESTIMATORS_RUN_FOLDER"] + "/ranks/0.journal", "a") as journal:
            journal.write('\\n{"kind": "metric", "name": "loss", "val')
        os.kill(os.getpid(), 9)
    """
    run = plain(source(script), max_restarts=1).submit()
    with pytest.warns(EstimatorWarning, match="Attempt 1 of 2 failed"):
        assert "SIGKILL" in failure(run)
    assert run.get_metrics() == {"loss": [1, 2]}


def test_forty_clients_at_once(source, workspace):
    job = "sourceDirectory: src\nscript: train.py\nenvironment: {python: {userManagedDependencies: true}}"
    source("import sys\nfrom estimators import Run\nRun.get_context().log('n', int(sys.argv[1]))", {"../job.yml": job})
    line = [sys.executable, "-m", "estimators", "submit", "job.yml", "--wait", "--"]
    clients = [subprocess.Popen([*line, str(number)], stdout=subprocess.DEVNULL) for number in range(40)]
    while any(client.poll() is None for client in clients):
        assert command("runs").stderr == ""
    assert [client.returncode for client in clients] == [0] * 40
    assert sorted((each.metrics["n"], each.status) for each in workspace.list_runs()) == [
        (n, "Completed") for n in range(40)
    ]


def test_a_rank_that_exits_0_while_another_waits_is_reported(source):
    script = "from mpi4py import MPI\nif MPI.COMM_WORLD.rank == 0:\n    MPI.COMM_WORLD.recv(source=1)"
    run = two_ranks(source(script), use_docker=False).submit()
    (warning,) = until(lambda: run.get_details()["warnings"])
    assert warning["message"].startswith("Rank 1 finished with status 0, and rank 0 did not.")
    assert run.get_status() == "Running"
    with pytest.warns(EstimatorWarning, match="will wait for ever"):
        run.cancel()


@WHERE
def test_deleting_a_live_run_ends_its_job(docker, source, use_docker):
    run = running(source, use_docker)
    pid, job = supervisor(run), processes_of(run)
    shutil.rmtree(run.path, ignore_errors=True)  # The supervisor may be writing its last record.
    until(lambda: not is_alive(pid))
    shutil.rmtree(run.path, ignore_errors=True)
    assert (containers_of(run), [each for each in job if is_alive(each.pid)]) == ([], [])


def test_a_copy_of_a_live_run_leaves_the_original_alone(docker, source, workspace, tmp_path):
    run = running(source, True)
    copy = copy_live(workspace, tmp_path / "backup").get_run(run.id)
    assert "copied or moved" in failure(copy)
    let_go(run)
    finish(run)
