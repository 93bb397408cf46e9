"""How ranks start, what they see, and how one rank's failure ends the job."""

import json
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from estimators import Environment, Estimator, MpiConfiguration, RunFailedError, ScriptRunConfig
from estimators.runtime.system import usable_cores
from estimators.runtime.wrapper import expand
from tests.support import containers_of, failure, finish, logs, plain, processes_of, two_ranks, until

REPORT_WORLD = """
    import os
    from mpi4py import MPI
    from estimators import Run
    run = Run.get_context()
    run.log("world", [MPI.COMM_WORLD.rank, MPI.COMM_WORLD.allreduce(1)])
    run.log("threads", os.environ["OMP_NUM_THREADS"])
"""
ECHO = "import sys\nfrom estimators import Run\nRun.get_context().log_list('argv', sys.argv[1:])"
ANY_TEXT = st.text(st.characters(exclude_characters="\0", exclude_categories=["Cs"]))


def test_more_ranks_than_cores(docker, source):
    ranks = min(usable_cores(), 14) + 2
    run = two_ranks(source(REPORT_WORLD), process_count_per_node=ranks).submit()
    finish(run)
    assert [run.get_metrics(rank=rank)["world"] for rank in range(ranks)] == [[rank, ranks] for rank in range(ranks)]
    assert run.get_metrics()["threads"] == str(max(1, usable_cores() // ranks))
    assert logs(run).count("[launcher]") == 0


def test_the_users_thread_count_stays(source):
    run = two_ranks(source(REPORT_WORLD), use_docker=False, environment_variables={"OMP_NUM_THREADS": 7}).submit()
    finish(run)
    assert run.get_metrics()["threads"] == "7"


@pytest.mark.parametrize("use_docker", [True, False])
@pytest.mark.parametrize(
    ("fault", "said"),
    [
        ("raise ValueError('bad batch')", 'File "train.py", line 5, in <module>'),
        ("raise SystemExit(3)", "rank 1 exited with status 3"),
        ("os.kill(os.getpid(), 11)", "rank 1 was killed by SIGSEGV"),
    ],
)
def test_one_rank_fails_while_another_waits(docker, source, use_docker, fault, said):
    script = f"""
        import os
        from mpi4py import MPI
        MPI.COMM_WORLD.barrier()
        if MPI.COMM_WORLD.rank == 1:
            {fault}
        MPI.COMM_WORLD.barrier()
    """
    run = two_ranks(source(script), use_docker=use_docker).submit()
    with pytest.raises(RunFailedError, match="rank 1") as caught:
        run.wait_for_completion()
    assert said in str(caught.value)
    assert "boot.py" not in str(caught.value)
    assert (run.get_status(), containers_of(run), processes_of(run)) == ("Failed", [], [])


def test_a_failing_rank_loses_no_buffered_file_and_cannot_hang_in_an_exit_handler(source):
    script = """
        import atexit, time
        from mpi4py import MPI
        if MPI.COMM_WORLD.rank == 1:
            notes = open("outputs/notes.txt", "w")
            notes.write("so far")
            atexit.register(time.sleep, 10000)
            raise KeyError("gone")
        MPI.COMM_WORLD.barrier()
    """
    run = two_ranks(source(script), use_docker=False).submit()
    assert "KeyError: 'gone'" in failure(run)
    assert (run.path / "outputs/notes.txt").read_text() == "so far"


@pytest.mark.parametrize("library", ["openmpi=5", "mpich"])
def test_other_builds_of_mpi(docker, source, library):
    packages = {"conda_packages": ["python=3.11", library, "mpi4py"], "process_count_per_node": 3}
    run = Estimator(source(REPORT_WORLD), entry_script="train.py", **packages).submit()
    finish(run)
    assert run.get_metrics(rank=2)["world"] == [2, 3]
    early = "import os\nassert os.environ['RANK'] != '1', 'before MPI starts'\nimport mpi4py.MPI"
    assert "before MPI starts" in failure(Estimator(source(early), entry_script="train.py", **packages).submit())


def user_managed(folder, python):
    environment = Environment("mine")
    environment.python.user_managed_dependencies = True
    environment.python.interpreter_path = str(python)
    return ScriptRunConfig(folder, "train.py", environment=environment, distributed_job_config=MpiConfiguration(2))


def test_the_launcher_is_the_one_beside_a_user_managed_python(source, tmp_path, monkeypatch):
    python = finish(two_ranks(source(), use_docker=False).submit())["ranIn"]["python"]
    (source(files={"mpirun": "#!/bin/sh\nexit 9"}, name="bin") / "mpirun").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=":")
    run = user_managed(source(REPORT_WORLD), python).submit()
    finish(run)
    assert run.get_metrics(rank=1)["world"] == [1, 2]


def test_separate_worlds_of_one_are_never_completed(source, tmp_path):
    open_mpi = finish(two_ranks(source(), use_docker=False).submit())["ranIn"]["prefix"]
    mpich = Estimator(
        source(), entry_script="train.py", conda_packages=["python=3.11", "mpich", "mpi4py"], use_docker=False
    )
    mpich = finish(mpich.submit())["ranIn"]["prefix"]
    mixed = tmp_path / "mixed"
    mixed.mkdir()
    (mixed / "python").symlink_to(f"{open_mpi}/bin/python")
    (mixed / "mpirun").write_text(
        f'#!/bin/sh\nPATH={open_mpi}/bin:$PATH OMPI_MCA_plm=isolated exec {mpich}/bin/mpirun "$@"'
    )
    (mixed / "mpirun").chmod(0o755)
    assert "MPI world of size 1" in failure(user_managed(source(REPORT_WORLD), mixed / "python").submit())


def test_a_script_sees_what_plain_python_gives_it(source):
    script = """
        import json, multiprocessing, os, pickle, sys
        import sibling

        class Thing:
            pass

        def double(number):
            return 2 * number

        if __name__ == "__main__":
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                doubled = pool.map(double, [1, 2])
            pickle.loads(pickle.dumps(Thing()))
            places = [os.path.relpath(path) for path in (__file__, sys.path[0], sibling.__file__)]
            names = sorted(set(globals()) - {"__annotations__"})
            print(json.dumps([sys.argv, places, names, doubled, __spec__, sys.stdin.read()]))
    """
    folder = source(files={"pkg/main.py": script, "pkg/sibling.py": ""})
    expected = subprocess.check_output([sys.executable, "pkg/main.py", "-x"], cwd=folder, input="", text=True)
    run = Estimator(folder, entry_script="pkg/main.py", script_params={"-x": ""}, user_managed=True).submit()
    finish(run)
    assert json.loads(logs(run, rank=0)) == json.loads(expected)


def test_the_users_modules_cannot_shadow_the_wrappers(source):
    shadows = {f"{name}.py": "raise SystemExit('shadowed')" for name in ("json", "signal", "typing", "gc")}
    run = plain(source("print('ran')", shadows)).submit()
    finish(run)
    assert logs(run, rank=0) == "ran\n"


def test_arguments_reach_every_rank_unchanged(docker, source):
    drawn = ["two words", '{"a": 1}', "", "-n", ":", "*.py; $HOME `id` $(id)", "it's \\ \n é", "--", "~", "$PATH"]
    given(ANY_TEXT)(lambda text: drawn.append(text))()
    estimator = two_ranks(source(ECHO))
    estimator.run_config.arguments = drawn
    run = estimator.submit()
    finish(run)
    assert run.get_metrics(rank=0)["argv"] == run.get_metrics(rank=1)["argv"] == drawn


def test_known_variables_are_expanded_for_each_rank(source):
    words = {"$OMPI_COMM_WORLD_RANK": "", "--out": "part-${RANK}of$WORLD_SIZE", "--mine": "$MINE $MINEX"}
    run = two_ranks(
        source(ECHO), use_docker=False, script_params=words, environment_variables={"MINE": "$RANK"}
    ).submit()
    finish(run)
    assert run.get_metrics(rank=1)["argv"] == ["1", "--out", "part-1of2", "--mine", "$RANK $MINEX"]


@given(ANY_TEXT.filter(lambda text: "KNOWN" not in text))
def test_no_other_text_is_expanded(text):
    assert expand(text, {"KNOWN": "value"}) == text


def test_a_command_is_shell_text_with_the_environments_python(docker, source):
    config = ScriptRunConfig(
        source("import sys; print(sys.version_info[:2])"), command=["python", "train.py", "| tr 8 X"]
    )
    config.run_config.docker.use_docker = True
    run = config.submit()
    finish(run)
    assert logs(run, rank=0) == "(3, X)\n"


def test_a_missing_package_gets_a_hint(source):
    assert "Add the package that provides left_pad" in failure(plain(source("import left_pad")).submit())


def as_command(folder, line):
    estimator = two_ranks(folder, entry_script=None)
    estimator.run_config.command = line
    return estimator


@pytest.mark.parametrize("line", ["python train.py && echo after", "python3 -u -m train"])
def test_a_command_ends_when_one_rank_raises(docker, source, line):
    script = "from mpi4py import MPI\nassert MPI.COMM_WORLD.rank == 0, 'boom'\nMPI.COMM_WORLD.barrier()"
    assert "AssertionError: boom" in failure(as_command(source(script), line).submit())


def test_a_commands_script_has_time_to_checkpoint(docker, source):
    script = """
        import signal, sys, time
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(time.sleep(2) or print("saved")))
        print("ready")
        time.sleep(1000)
    """
    run = as_command(source(script), "python train.py && echo after").submit()
    until(lambda: logs(run).count("] ready") == 2)
    run.cancel()
    assert logs(run, rank=1) == "ready\nsaved\n"


def test_worlds_of_one_are_caught_when_the_script_finalizes_itself(source):
    script = """
        import os
        for name in [name for name in os.environ if name.startswith(("OMPI_", "PMIX_"))]:
            del os.environ[name]
        os.environ.update(OMPI_MCA_ess_singleton_isolated="1")
        from mpi4py import MPI
        MPI.Finalize()
    """
    assert "MPI world of size 1" in failure(two_ranks(source(script), use_docker=False).submit())


def test_a_rank_that_aborts_through_chainermns_hook_is_named(source):
    script = """
        import chainermn
        from mpi4py import MPI
        chainermn.global_except_hook.add_hook()
        MPI.COMM_WORLD.barrier()
        assert MPI.COMM_WORLD.rank == 0, "boom"
        MPI.COMM_WORLD.barrier()
    """
    message = failure(two_ranks(source(script), use_docker=False).submit())
    assert "rank 1" in message.splitlines()[0]
    assert "AssertionError: boom" in message
