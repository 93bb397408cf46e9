"""Each kind of launch trains a real model in a real entry. `make catalogue` does so for every entry."""

import json
import os
import shutil
from pathlib import Path

import pytest

from estimators import Chainer, Estimator, Gloo, Mpi, Nccl, PyTorch, TensorFlow
from estimators.config.catalogue import load_entry
from tests.support import ROOT, command, containers_of, failure, finish, logs, processes_of
from tools import probing

LAUNCHES = [
    ("tensorflow-1.13", "mpi"),
    ("tensorflow-1.13", "parameter_server"),
    ("tensorflow-2.22", "multi_worker"),
    ("pytorch-2.13", "gloo"),
]
SUM_WITH_HOROVOD = """
    import horovod, horovod.tensorflow as hvd, tensorflow as tf
    from estimators import Run
    hvd.init()
    total = tf.Session().run(hvd.allreduce(tf.constant(hvd.rank() + 1.0), average=False))
    run = Run.get_context()
    run.log("total", float(total))
    run.log("version", horovod.__version__)
    run.log_list("libmpi", sorted({line.split()[-1] for line in open("/proc/self/maps") if "/libmpi.so" in line}))
"""


def prefix_of(run):
    return logs(run).partition("The environment is ready: ")[2].splitlines()[0]


def submit_sample(workspace, name):
    result = command("submit", ROOT / f"run_configs/{name}.yml", "--wait", "--json")
    return workspace.get_run(json.loads(result.stdout)["id"])


@pytest.fixture
def no_compiler(tmp_path, monkeypatch):
    """A PATH with everything but the system's build tools."""
    hidden = ("gcc", "g++", "cc", "c++", "cpp", "clang", "as", "ld", "ar", "make", "cmake", "patchelf")
    folder = tmp_path / "bin"
    folder.mkdir()
    for program in (path for name in os.get_exec_path() if os.path.isdir(name) for path in Path(name).iterdir()):
        if not set(program.name.split("-")) & set(hidden) and not os.path.lexists(folder / program.name):
            (folder / program.name).symlink_to(program)
    monkeypatch.setenv("PATH", str(folder))
    assert not shutil.which("gcc")


@pytest.mark.parametrize(("entry", "launch"), LAUNCHES)
@pytest.mark.parametrize("use_docker", [True, pytest.param(False, marks=pytest.mark.slow)], ids=["docker", "host"])
def test_two_workers_end_with_the_same_weights_which_reload(docker, no_compiler, entry, launch, use_docker):
    run = probing.submit_probe(load_entry(entry), launch, use_docker=use_docker)
    assert probing.fault_of(run) is None
    assert containers_of(run) == processes_of(run) == []


def test_the_check_notices_ranks_that_train_apart(source):
    script = """
        import os
        from estimators import Run
        for name, value in {"first_loss": 2, "last_loss": 1, "weights": os.environ["RANK"]}.items():
            Run.get_context().log(name, value)
    """
    apart = Estimator(
        source(script),
        entry_script="train.py",
        user_managed=True,
        distributed_training=Gloo(),
        process_count_per_node=2,
    )
    assert probing.fault_of(apart.submit(tags={"launch": "gloo"})) == "The ranks ended with different weights."


@pytest.mark.filterwarnings("ignore:NCCL needs GPUs")
@pytest.mark.parametrize("distribution", [Gloo(), Nccl()], ids=["gloo", "nccl"])
def test_torch_finds_its_world_in_the_variables(source, distribution):
    script = """
        import os, torch, torch.distributed as dist
        from estimators import Run
        dist.init_process_group("gloo")
        total = torch.tensor(int(os.environ["LOCAL_RANK"]) + 1)
        dist.all_reduce(total)
        Run.get_context().log("world", [dist.get_rank(), int(total)])
    """
    run = PyTorch(
        source(script),
        entry_script="train.py",
        framework_version="latest",
        distributed_training=distribution,
        process_count_per_node=2,
        use_docker=False,
    ).submit()
    finish(run)
    assert [run.get_metrics(rank=rank)["world"] for rank in (0, 1)] == [[0, 3], [1, 3]]


def test_gloo_needs_no_network_on_one_node(docker):
    parameters = {"framework_version": "latest", "distributed_training": Gloo(), "process_count_per_node": 2}
    estimator = PyTorch(
        probing.PROBES, entry_script="pytorch_probe.py", script_params={"--launch": "gloo"}, **parameters
    )
    estimator.run_config.docker.arguments = ["--network=none"]
    run = estimator.submit(tags={"launch": "gloo"})
    assert probing.fault_of(run) is None
    assert "Unable to resolve hostname" not in logs(run)


def test_a_second_environment_reuses_the_horovod_wheel_with_its_own_mpi(docker, source):
    def run_with(*pip_packages):
        parameters = {"distributed_training": Mpi(2), "pip_packages": pip_packages}
        run = TensorFlow(source(SUM_WITH_HOROVOD), entry_script="train.py", **parameters).submit()
        finish(run)
        return run

    first, second = run_with(), run_with("scikit-learn")
    assert prefix_of(first) != prefix_of(second)
    assert "Compiling horovod" not in logs(second)
    for run in (first, second):
        metrics = run.get_metrics()
        assert metrics["total"] == 3
        assert [str(Path(path).parents[1]) for path in metrics["libmpi"]] == [prefix_of(run)]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("keras_horovod", {}),
        ("parameter_server", {}),
        ("keras_cntk", {"backend": "cntk"}),
        ("keras_tensorflow", {"backend": "tensorflow"}),
    ],
)
def test_the_samples_learn(docker, workspace, name, expected):
    metrics = submit_sample(workspace, name).get_metrics()
    assert metrics.pop("accuracy") > 0.9
    assert metrics == expected


@pytest.mark.slow
def test_the_horovod_of_a_conda_file_is_compiled(docker, no_compiler, source):
    conda_file = """
        dependencies:
          - python=3.6.2
          - pip:
              - tensorflow==1.12.0
              - horovod==0.16.4
    """
    folder = source(SUM_WITH_HOROVOD, {"conda.yml": conda_file})
    parameters = {"conda_dependencies_file": "conda.yml", "distributed_training": Mpi(2)}
    run = Estimator(folder, entry_script="train.py", **parameters).submit()
    finish(run)
    assert (run.get_metrics()["version"], run.get_metrics()["total"]) == ("0.16.4", 3)


@pytest.mark.slow
@pytest.mark.parametrize(("chainer", "mpi4py"), [("5.1.0", "3.0.0"), ("7.8.1", "3.1.6"), ("7.8.1", "4.0.3")])
def test_a_pinned_mpi4py_is_compiled(docker, no_compiler, source, chainer, mpi4py):
    script = """
        import mpi4py.MPI
        from estimators import Run
        Run.get_context().log("found", [mpi4py.__version__, mpi4py.MPI.COMM_WORLD.allreduce(1)])
    """
    parameters = {"framework_version": chainer, "pip_packages": [f"mpi4py=={mpi4py}"], "process_count_per_node": 2}
    run = Chainer(source(script), entry_script="train.py", **parameters).submit()
    finish(run)
    assert run.get_metrics()["found"] == [mpi4py, 2]


@pytest.mark.slow
def test_horovod_with_no_framework_fails_with_the_reason(source):
    run = Chainer(source(), entry_script="train.py", pip_packages=["horovod==0.15.2"], use_docker=False).submit()
    assert "Horovod has no framework here" in failure(run)
