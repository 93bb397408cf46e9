"""Slurm's own: its options, its shared disk, its controller and its requeues."""

import json
import os
import re
import subprocess

import pytest

from tests.cluster_support import HOLD, assert_whole, await_log, job_processes, kill_supervisor, on, release
from tests.contract.test_logins import assert_refused
from tests.contract.test_running import CHECKPOINT
from tests.support import failure, finish, logs, until

pytestmark = [on("slurm"), pytest.mark.slow]
# The first start saves and holds. A later one finds what it saved, and ends.
RESUME = """
    import os, time
    from mpi4py import MPI
    from estimators import Run
    mine = "outputs/saved-%d" % MPI.COMM_WORLD.rank
    found = os.path.exists(mine)
    Run.get_context().log("found", int(found))
    open(mine, "w").close()
    if not found:
        print("holding")
        time.sleep(1000)
"""


def assert_resumed(site, run):
    finish(run)
    for rank in (0, 1):  # On a busy machine a one-minute turn can end early, so there may be more than two.
        first, *later = run.get_metrics(rank=rank)["found"]
        assert (first, set(later)) == (0, {1})
    site.assert_nothing_left(run)


def test_options_pass_through_to_one_job_with_few_shared_files(site, source):
    fresh = f"/home/trainer/fresh-{os.urandom(4).hex()}"
    options = {"partition": "low", "account": "physics", "time": "17", "options": ["--comment=two words"]}
    site.define(work_folder=f"{fresh}/work", cache_folder=f"{fresh}/cache", **options)
    before = int(site.slurm("find /home | wc -l"))
    run = site.holding(source(HOLD, {f"module{number}.py": f"VALUE = {number}" for number in range(300)}))
    shown = site.slurm(f"scontrol show job {site.job_id()}")
    for field in ("Partition=low", "Account=physics", "TimeLimit=00:17:00", "Comment=two words", "NumNodes=2"):
        assert field in shown
    assert site.slurm(f"find {fresh}/work {fresh}/cache -type f")
    assert int(site.slurm("find /home | wc -l")) - before < 200
    release(run)
    assert_whole(run)
    site.slurm(f"chmod -R u+w {fresh}; rm -r {fresh}")


@pytest.mark.parametrize(("options", "cores"), [([], "1"), (["--exclusive"], "2")])
def test_the_ranks_have_the_cores_that_slurm_gave(site, options, cores):
    site.define(options=options)
    run = site.job("import os; print(os.environ['OMP_NUM_THREADS'])").submit()
    finish(run)
    assert logs(run, rank=1) == f"{cores}\n"


def test_an_unknown_partition_is_named_with_the_known_ones(site, workspace):
    assert_refused(site, workspace, "shrot", "short", partition="shrot")


def test_a_job_that_waits_says_why_and_can_be_canceled(site):
    blocker = site.slurm("sbatch --parsable --nodes=2 --exclusive --output=/dev/null --wrap 'sleep 900'")
    try:
        run = site.job(HOLD).submit()
        until(lambda: "Resources" in str(run.get_details()["waitingFor"]))
        assert run.get_status() == "Queued"
        run.cancel()
        finish(run, "Canceled")
        assert site.leftovers(run) == [blocker]
    finally:
        site.slurm(f"scancel {blocker}")


@pytest.mark.parametrize("job_ends", ["meanwhile", "afterwards"])
def test_a_restarted_controller_loses_nothing(site, job_ends):
    run = site.holding()
    site.cluster.stop_controller()
    if job_ends == "meanwhile":
        release(run)
        await_log(run, "released")
    assert subprocess.run(site.cluster.command_on("login", ["squeue"]), capture_output=True).returncode
    site.cluster.heal()
    if job_ends == "afterwards":
        assert run.get_status() == "Running"
        release(run)
    assert_whole(run)
    site.assert_nothing_left(run)


def test_a_batch_node_that_is_cut_off_ends_its_script_although_the_runs_folder_has_gone(site):
    run = site.holding()
    scripts = [each for each in job_processes(run) if each.cmdline()[-1].endswith("slurm_script")]
    (guard,) = (each for each in scripts if each.parent() in scripts)
    guard.suspend()  # So that it cannot look between the job's end and the client's cleaning up.
    try:
        site.cut_off_node(run, 0)
        failure(run)
        assert run.id not in site.slurm("ls ~/.estimators/work")
    finally:
        guard.resume()
    site.assert_nothing_left(run)


def test_a_job_canceled_in_slurm_is_canceled_and_not_restarted(site):
    run = site.holding(CHECKPOINT, max_restarts=1)
    site.slurm(f"scancel {(number := site.job_id())}")
    details = finish(run, "Canceled")
    assert (details["attempt"], details["error"]["message"]) == (1, f"Slurm ended job {number} as CANCELLED.")
    assert {"outputs/saved-0", "outputs/saved-1"} <= set(run.get_file_names())
    site.assert_nothing_left(run)


def test_a_low_priority_job_is_preempted_and_finds_its_outputs(site):
    run = site.holding(RESUME, vm_priority="lowpriority")
    site.slurm("srun --nodes=2 --exclusive true")
    assert_resumed(site, run)


def test_a_job_requeues_itself_past_the_partitions_limit_with_no_client(site):
    site.define(partition="short", requeue=True)
    run = site.holding(RESUME)
    number = site.job_id()
    kill_supervisor(run)
    until(lambda: not site.slurm("squeue --noheader") and not job_processes(run), seconds=600)
    assert re.search(r"(?s)JobState=COMPLETED.* Restarts=[1-9]", site.slurm(f"scontrol show job {number}"))
    assert_resumed(site, run)


def test_without_requeue_the_partitions_limit_ends_the_run_and_is_named(site):
    site.define(partition="short")
    run = site.holding()
    assert "Slurm's time limit" in failure(run)
    site.assert_nothing_left(run)


ON_THE_LOGIN_NODE = """
import json, pathlib, tempfile
from estimators import Chainer, Mpi, SlurmCompute, Workspace
source = pathlib.Path(tempfile.mkdtemp())
(source / "train.py").write_text('''
import socket
from mpi4py import MPI
from estimators import Run
Run.get_context().log("hosts", MPI.COMM_WORLD.allgather(socket.gethostname()))
''')
SlurmCompute("here").register(Workspace())
run = Chainer(source, entry_script="train.py", compute_target="here", node_count=2, distributed_training=Mpi()).submit()
run.wait_for_completion()
print(json.dumps(run.get_metrics()["hosts"]))
"""


@pytest.mark.timeout(1800)
def test_a_client_on_the_login_node_needs_no_ssh_and_no_docker(site):
    result = subprocess.run(site.cluster.client(["-c", ON_THE_LOGIN_NODE]), input="", capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert json.loads(result.stdout.splitlines()[-1]) == ["node1", "node2"]
