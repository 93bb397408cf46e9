"""All that can be checked about GPUs without a card. A script named nvidia-smi stands in for the driver."""

import json
import os
import subprocess

import pytest

from estimators import Chainer, Keras, Mpi, Nccl, PyTorch, Resources, TensorFlow, UnsupportedError
from estimators.build.lock import Lock
from estimators.build.prefix import ensure_prefix
from estimators.compute import gpus
from estimators.compute.local_checks import check_job
from estimators.config.catalogue import list_entries, load_entry
from estimators.store.settings import load_settings
from tests.support import command, finish, logs

V100, A100, H100, B200 = "Tesla V100, 7.0", "NVIDIA A100, 8.0", "NVIDIA H100, 9.0", "NVIDIA B200, 10.0"


@pytest.fixture
def cards(tmp_path, monkeypatch):
    """`cards(V100, A100)` is what nvidia-smi then reports."""
    program = tmp_path / "driver/nvidia-smi"
    program.parent.mkdir()
    monkeypatch.setenv("PATH", f"{program.parent}:{os.environ['PATH']}")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)

    def install(*descriptions):
        rows = "".join(f"echo '{index}, GPU-{index}abc, {text}'\n" for index, text in enumerate(descriptions))
        program.write_text(f"#!/bin/sh\n{rows or 'exit 6'}\n")
        program.chmod(0o755)

    return install


def on_gpu(cls, folder, **parameters):
    return cls(folder, entry_script="train.py", use_gpu=True, **parameters)


def warnings_of(estimator):
    return check_job(estimator.plan().job._replace(container=None), load_settings())[1]


@pytest.mark.parametrize(
    ("cls", "parameters", "builds"),
    [
        (Chainer, {}, {"cupy-cuda92==5.2.0", "cudatoolkit=9.2"}),
        (Chainer, {"framework_version": "7.8.1"}, {"cupy-cuda112==9.6.0", "cudatoolkit=11.2"}),
        (TensorFlow, {}, {"tensorflow-gpu==1.13.1", "cudatoolkit=10.0", "cudnn=7"}),
        (TensorFlow, {"framework_version": "2.15"}, {"tensorflow[and-cuda]==2.15.1"}),
        (Keras, {"backend": "cntk"}, {"cntk-gpu==2.7"}),
        (PyTorch, {"framework_version": "2.13"}, {"torch==2.13.0"}),
    ],
)
def test_use_gpu_takes_the_gpu_builds_and_asks_docker_for_the_devices(cards, source, cls, parameters, builds):
    plan = on_gpu(cls, source(), **parameters).plan()
    packages = {*plan.job.packages.conda, *plan.job.packages.pip}
    assert builds <= packages
    assert not any("cpu" in text or text.startswith(("tensorflow==", "cntk==")) for text in packages)
    assert {"--gpus=all", f"--env=LD_LIBRARY_PATH={plan.prepared.prefix}/lib"} <= set(plan.request.command)
    assert "with no solve" in str(plan)


def test_a_count_and_the_visible_devices_limit_the_request(cards, source, monkeypatch):
    estimator = on_gpu(PyTorch, source(), resources=Resources(gpus=2))
    assert "--gpus=2" in estimator.plan().request.command
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3,1,0")
    assert '--gpus="device=3,1"' in estimator.plan().request.command


def test_a_cpu_job_asks_for_no_device(source):
    words = PyTorch(source(), entry_script="train.py").plan().request.command
    assert [word for word in words if word.startswith("--gpus")] == []


def test_with_no_card_the_job_is_refused_before_any_download(cards, source, workspace, tmp_path, monkeypatch):
    cards()
    monkeypatch.setenv("ESTIMATORS_CACHE", str(tmp_path / "cache"))
    with pytest.raises(UnsupportedError, match=r"(?s)no usable NVIDIA GPU.*--cpu"):
        on_gpu(TensorFlow, source()).submit()
    assert not (tmp_path / "cache").exists()
    assert list(workspace.get_runs()) == []


@pytest.mark.parametrize("version", ["1.10", "1.11", "1.12"])
def test_an_entry_whose_cuda_is_not_to_be_had_names_the_nearest(source, version):
    with pytest.raises(UnsupportedError, match=r"(?s)CUDA 9\.0.*tensorflow-1\.13"):
        on_gpu(TensorFlow, source(), framework_version=version).plan()


def test_moved_to_the_cpu_every_entry_has_its_cpu_packages():
    for entry in map(load_entry, list_entries()):
        moved = entry.moved_to_cpu(*entry.packages(gpu=True))
        assert [set(texts) for texts in moved] == [set(texts) for texts in entry.packages(gpu=False)], entry.name


def test_the_cpu_setting_keeps_the_users_packages(source, monkeypatch):
    monkeypatch.setenv("ESTIMATORS_CPU", "1")
    plan = on_gpu(TensorFlow, source(), framework_version="1.12", pip_packages=["tqdm"]).plan()
    assert {"tensorflow==1.12.0", "tqdm"} <= set(plan.job.packages.pip)
    assert (plan.job.gpus, plan.job.packages.gpu) == (0, False)
    assert any("runs on the CPU" in warning for warning in plan.warnings)


@pytest.mark.filterwarnings("ignore:The job asks for GPUs")
def test_the_cpu_flag_runs_the_cpu_builds_of_the_shipped_lock(cards, docker, source, workspace, tmp_path):
    cards()
    script = "import chainer; assert not chainer.backends.cuda.available"
    on_gpu(Chainer, source(script), framework_version="7.0.0").script_run_config.save(tmp_path / "gpu.yml")
    run = workspace.get_run(json.loads(command("submit", "gpu.yml", "--cpu", "--json").stdout)["id"])
    finish(run)
    assert Lock.load(run.path / "lock.json") == Lock.load(load_entry("chainer-7.0.0").lock_path("linux-64", False))
    assert "Solving" not in logs(run)


@pytest.mark.parametrize(
    ("cls", "card", "advice"),
    [
        (Chainer, H100, "chainer-7.8.1 fits it"),
        (Chainer, B200, "No entry of this framework fits it"),
        (TensorFlow, A100, "tensorflow-2.15 fits it"),
        (TensorFlow, B200, "tensorflow-2.22 fits it"),
        (PyTorch, H100, "pytorch-2.13 fits it"),
    ],
)
def test_a_card_that_is_too_new_is_answered_with_an_entry_that_fits(cards, source, cls, card, advice):
    cards(V100, card, card)
    (warning,) = warnings_of(on_gpu(cls, source()))
    assert card.split(",")[0] in warning
    assert advice in warning


@pytest.mark.parametrize("visible", ["0", "GPU-0a", "0,-1,1", " 0 "])
def test_a_hidden_card_is_not_warned_of(cards, source, monkeypatch, visible):
    cards(V100, H100)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    assert warnings_of(on_gpu(TensorFlow, source())) == []


def test_a_driver_too_old_to_report_capabilities_still_has_cards(cards, source, tmp_path):
    cards(V100)
    old = 'case "$1" in *compute_cap*) exit 2;; esac; echo "0, GPU-0abc, Tesla K80"'
    (tmp_path / "driver/nvidia-smi").write_text(f"#!/bin/sh\n{old}\n")
    assert [card.name for card in gpus.visible_cards()] == ["Tesla K80"]
    assert warnings_of(on_gpu(TensorFlow, source())) == []


@pytest.mark.parametrize(
    ("cls", "distribution", "warned"), [(PyTorch, Mpi(2), True), (PyTorch, Nccl(), False), (TensorFlow, Mpi(2), False)]
)
def test_horovod_on_pytorchs_gpu_tensors_is_pointed_to_nccl(source, cls, distribution, warned):
    warnings = on_gpu(cls, source(), distributed_training=distribution).plan().warnings
    assert any("Nccl()" in warning for warning in warnings) == warned


@pytest.mark.slow
def test_cupys_libraries_need_only_the_driver():
    lock = Lock.load(load_entry("chainer-7.8.1").lock_path("linux-64", gpu=True))
    prefix = ensure_prefix(lock, load_settings()).path
    modules = [path for path in prefix.glob("lib/python3.9/site-packages/cupy*/**/*.so") if "cutensor" not in path.name]
    variables = {"PATH": os.defpath, "LD_LIBRARY_PATH": f"{prefix}/lib"}
    report = subprocess.check_output(["ldd", *modules], env=variables, text=True)
    assert f"{prefix}/lib/libcudnn.so.8" in report
    assert {line.split()[0] for line in report.splitlines() if "not found" in line} <= {"libcuda.so.1"}
