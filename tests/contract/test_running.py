"""What a job gets and gives back, and how it is stopped, is the same on every target."""

import json
import warnings
from pathlib import Path

import pytest

from estimators import Dataset, Datastore, EstimatorWarning, Mpi, OutputFileDatasetConfig
from estimators.runtime.gang.folder import TOKEN_FILE
from tests.cluster_support import HOLD, assert_whole, everywhere, hosts_of, release, script_process
from tests.secret_search import check_secrets_stay_secret, in_files, in_processes
from tests.support import command, failure, finish, logs, until
from tests.test_data import write

pytestmark = [everywhere, pytest.mark.slow]
AWKWARD = ["two words", "", "it's \\ \n é", "*.py; $HOME `id` $(id)", '{"a": 1}', "%j", "$(HOME)", "#SBATCH -N9"]


def test_ranks_arguments_variables_and_outputs(site):
    script = """
        import os, socket, sys
        from mpi4py import MPI
        from estimators import Run
        run, rank = Run.get_context(), MPI.COMM_WORLD.rank
        run.log("host", socket.gethostname())
        run.log("place", [int(os.environ[name]) for name in ("RANK", "NODE_RANK", "LOCAL_RANK")])
        run.log("given", [MPI.COMM_WORLD.allreduce(1), sys.argv[1:], os.environ["TEXT"]])
        run.tag("from %d" % rank, "yes")
        if os.environ["LOCAL_RANK"] == "0":
            os.makedirs("outputs/é %d" % rank)
            for name in ("outputs/clash", "outputs/é %d/a b" % rank):
                open(name, "w").write(str(rank))
    """
    estimator = site.job(script, distributed_training=Mpi(2), environment_variables={"TEXT": " ".join(AWKWARD)})
    estimator.run_config.arguments = AWKWARD
    run = estimator.submit()
    assert finish(run)["target"] == site.name
    metrics = [run.get_metrics(rank=rank) for rank in range(4)]
    assert [each["place"] for each in metrics] == [[0, 0, 0], [1, 0, 1], [2, 1, 0], [3, 1, 1]]
    assert [each["given"] for each in metrics] == [[4, AWKWARD, " ".join(AWKWARD)]] * 4
    hosts = hosts_of(run, 4)
    assert hosts[0] == hosts[1] != hosts[2] == hosts[3]
    assert {f"from {rank}" for rank in range(4)} <= run.get_tags().keys()
    kept = {name: (run.path / "outputs" / name).read_text() for name in ("clash", "é 0/a b", "é 2/a b")}
    assert kept == {"clash": "0", "é 0/a b": "0", "é 2/a b": "2"}


def test_a_job_knows_its_experiment_and_workspace(site, workspace):
    script = "import os; print(os.environ['AZUREML_ARM_PROJECT_NAME'], os.environ['AZUREML_ARM_WORKSPACE_NAME'])"
    run = site.job(script).submit("a.b")
    finish(run)
    assert logs(run, rank=1) == f"a.b {workspace.store.path.name}\n"


def test_one_process_on_one_node_and_its_rerun(site):
    script = "import os\nopen('outputs/size', 'w').write(os.environ['ESTIMATORS_WORLD_SIZE'])"
    first = site.job(script, node_count=1, distributed_training=None).submit()
    for run in (first, first.rerun()):
        assert finish(run)["target"] == site.name
        assert (run.path / "outputs/size").read_text() == "1"


def test_inputs_reach_every_node_and_only_writable_ones_change(site, workspace):
    script = """
        import os, sys
        from estimators import Run
        run, given = Run.get_context(), dict(zip(sys.argv[1::2], sys.argv[2::2]))
        for name in ("dataset", "path", "mount"):
            run.log(name, open(os.path.join(given[name], "deep/a.txt")).read())
        for name in ("mount", "output"):
            open(os.path.join(given[name], "from-" + os.environ["RANK"]), "w").write("new")
        try:
            open(os.path.join(given["dataset"], "deep/a.txt"), "w").write("spoiled")
        except OSError:
            pass
    """
    write({f"dätä, 1/{name}/deep/a.txt": name for name in ("fixed", "open")} | {"plain/deep/a.txt": "plain"})
    disk = Datastore.register_folder(workspace, "disk", "dätä, 1")
    arguments = {
        "dataset": Dataset.File.from_files((disk, "fixed")).as_mount(),
        "path": Path("plain"),
        "mount": disk.path("open"),
        "output": OutputFileDatasetConfig("made", (disk, "made/{run-id}")),
    }
    for plain in ("plain", "edited"):  # The second run would see a cache that the first had spoiled, or a stale one.
        Path("plain/deep/a.txt").write_text(plain)
        run = site.job(script, script_params=arguments).submit()
        finish(run)
        expected = {"dataset": "fixed", "path": plain, "mount": "open"}
        assert [run.get_metrics(rank=rank) for rank in (0, 1)] == [expected] * 2
        for folder in ("open", f"made/{run.id}"):
            assert sorted(path.name for path in Path("dätä, 1", folder).glob("from-*")) == ["from-0", "from-1"]
    assert Path("dätä, 1/fixed/deep/a.txt").read_text() == "fixed"


def test_logs_and_metrics_arrive_while_the_job_runs(site):
    run = site.holding()
    until(lambda: [run.get_metrics(rank=rank).get("number") for rank in (0, 1)] == [list(range(50))] * 2)
    assert run.get_status() == "Running"
    release(run)
    assert_whole(run)
    site.assert_nothing_left(run)


def test_the_stacks_of_ranks_on_every_node(site):
    run = site.holding()
    ranks = json.loads(command("stack", run.id, "--json").stdout)
    assert [each["processes"][0]["threads"][0][-1]["file"] for each in ranks] == ["train.py"] * 2


CHECKPOINT = """
    import os, signal, subprocess, sys, time
    from mpi4py import MPI
    def save(*_):
        time.sleep(1)
        open("outputs/saved-" + os.environ["RANK"], "w").close()
        os._exit(0)
    signal.signal(signal.SIGTERM, save)
    subprocess.Popen(["sh", "-c", "trap '' TERM; sleep 1000"], start_new_session=True)
    print("holding")
    time.sleep(1000)
"""


def test_a_cancel_gives_every_node_time_to_save(site):
    run = site.holding(CHECKPOINT)
    run.cancel()
    finish(run, "Canceled")
    assert {"outputs/saved-0", "outputs/saved-1"} <= set(run.get_file_names())
    site.assert_nothing_left(run)


def test_a_cancel_straight_after_submitting(site):
    run = site.job(HOLD).submit()
    run.cancel()
    finish(run, "Canceled")
    site.assert_nothing_left(run)


def test_the_time_limit(site):
    run = site.job(HOLD, max_run_duration_seconds=10).submit()
    assert finish(run, "Canceled")["error"]["code"] == "TimeLimit"
    site.assert_nothing_left(run)


def test_a_restart_finds_the_outputs_of_the_failed_attempt(site):
    script = """
        import os
        from mpi4py import MPI
        from estimators import Run
        mine = "outputs/epoch-%d" % MPI.COMM_WORLD.rank
        epoch = int(open(mine).read()) + 1 if os.path.exists(mine) else 1
        with open(mine, "w") as file:
            file.write(str(epoch))
        Run.get_context().log("epoch", epoch)
        MPI.COMM_WORLD.barrier()
        assert (MPI.COMM_WORLD.rank, epoch) != (1, 1), "a passing fault"
        MPI.COMM_WORLD.barrier()
    """
    run = site.job(script, max_restarts=1).submit()
    with pytest.warns(EstimatorWarning, match="Attempt 1 of 2 failed"):
        assert finish(run)["attempt"] == 2
    assert [run.get_metrics(rank=rank)["epoch"] for rank in (0, 1)] == [[1, 2]] * 2
    assert [(run.path / f"outputs/epoch-{rank}").read_text() for rank in (0, 1)] == ["2", "2"]
    site.assert_nothing_left(run)


def test_a_rank_that_fails_on_the_second_node_is_named_and_quoted(site):
    script = """
        from mpi4py import MPI
        MPI.COMM_WORLD.barrier()
        if MPI.COMM_WORLD.rank == 1:
            open("outputs/so-far", "w").close()
            raise ValueError("bad batch")
        MPI.COMM_WORLD.barrier()
    """
    run = site.job(script).submit()
    message = failure(run)
    assert "rank 1" in message.splitlines()[0]
    assert "ValueError: bad batch" in message
    assert "outputs/so-far" in run.get_file_names()
    site.assert_nothing_left(run)


def test_separate_worlds_of_one_are_never_completed(site):
    script = """
        import os
        for name in [name for name in os.environ if name.startswith(("OMPI_", "PMIX_", "SLURM_"))]:
            del os.environ[name]
        os.environ.update(OMPI_MCA_ess_singleton_isolated="1")
        from mpi4py import MPI
        print("a world of", MPI.COMM_WORLD.size)
    """
    run = site.job(script).submit()
    assert "MPI world of size 1" in failure(run)
    assert "a world of 1" in logs(run)


def test_secrets_reach_every_rank_and_stay_nowhere(site, workspace, monkeypatch):
    for value in check_secrets_stay_secret(site.job, workspace, monkeypatch, reports=site.reports):
        assert site.files_holding(value) == []


def test_each_run_has_its_own_secret_for_its_nodes_and_keeps_it_private(site, workspace):
    tokens = []
    for _ in range(2):
        run = site.holding()
        scripts = [script_process(run, rank) for rank in (0, 1)]
        files = [Path(f"/proc/{each.pid}/root{each.environ()['ESTIMATORS_PRIVATE']}", TOKEN_FILE) for each in scripts]
        (token,) = {file.read_text().strip() for file in files}
        assert len(token) >= 32
        assert all(not file.stat().st_mode & 0o004 or not file.parent.stat().st_mode & 0o001 for file in files)
        assert [label for label, text in site.reports(run).items() if token in text] == []
        assert in_processes(token) + in_files(token, workspace.path) == []
        run.cancel()
        tokens.append(token)
    assert tokens[0] != tokens[1]


def test_a_plan_starts_nothing_and_says_where_low_priority_has_no_effect(site, workspace):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", EstimatorWarning)
        plan = site.job("pass", vm_priority="lowpriority").plan()
    assert f"{site.name}: 2 nodes, 2 ranks" in str(plan)
    assert any("vm_priority has no effect" in each for each in plan.warnings) == (site.kind != "slurm")
    assert workspace.list_runs() == []
