"""What each framework's parameters turn into, and what is refused, before anything is built."""

import json

import pytest

from estimators import (
    Estimator,
    Gloo,
    Keras,
    Mpi,
    Nccl,
    ParameterServer,
    PyTorch,
    PyTorchConfiguration,
    SKLearn,
    TensorFlow,
    UnsupportedError,
)

MULTI_WORKER = ParameterServer(2, 0)


def plan(cls, folder, **parameters):
    return cls(folder, entry_script="train.py", **parameters).plan()


@pytest.mark.parametrize(
    ("cls", "default", "versions"),
    [
        (TensorFlow, "1.13", "1.10 1.11 1.12 1.13 1.15 2.0 2.1 2.2 2.3 2.15 2.22"),
        (Keras, "2.15", "2.2.4 2.3.1 2.15 3"),
        (PyTorch, "1.4", "1.0 1.1 1.2 1.3 1.4 1.5 1.6 2.13"),
        (SKLearn, "0.20.3", "0.20.3 1.10"),
    ],
)
def test_every_version_plans_from_its_shipped_lock(source, cls, default, versions):
    assert cls.get_supported_versions() == versions.split()
    assert cls(source()).framework_version == default
    assert cls(source(), framework_version="latest").framework_version == versions.split()[-1]
    for version in versions.split():
        assert "with no solve" in str(plan(cls, source(), framework_version=version))


@pytest.mark.parametrize(
    ("backend", "version"), [("tensorflow", "2.15"), ("cntk", "2.3.1"), ("jax", "3"), ("torch", "3")]
)
def test_a_keras_backend_has_its_own_default_and_reaches_the_job(source, backend, version):
    job = plan(Keras, source(), backend=backend).job
    assert job.packages.entry == f"keras-{backend}-{version}"
    assert job.variables.get("KERAS_BACKEND", "tensorflow") == backend


@pytest.mark.parametrize(
    ("cls", "parameters", "nearest"),
    [
        (Keras, {"framework_version": "3", "distributed_training": Mpi(2)}, "keras-tensorflow-2.15"),
        (Keras, {"framework_version": "3", "distributed_training": MULTI_WORKER}, "keras-tensorflow-2.15"),
        (Keras, {"framework_version": "3", "pip_packages": ["horovod"]}, "keras-tensorflow-2.15"),
        (Keras, {"backend": "jax", "pip_packages": ["horovod"], "process_count_per_node": 2}, "keras-tensorflow-2.15"),
        (Keras, {"backend": "cntk", "distributed_training": Mpi(2)}, "keras-tensorflow-2.3.1"),
        (TensorFlow, {"framework_version": "2.22", "process_count_per_node": 2}, "tensorflow-2.15"),
        (TensorFlow, {"framework_version": "2.22", "pip_packages": ["horovod==0.28.1"]}, "tensorflow-2.15"),
        (TensorFlow, {"distributed_training": MULTI_WORKER}, "tensorflow-1.15"),
        (PyTorch, {"framework_version": "1.6", "distributed_training": Mpi(2)}, "pytorch-1.4"),
        (PyTorch, {"framework_version": "2.13", "pip_packages": ["horovod"]}, "pytorch-1.4"),
    ],
)
def test_what_cannot_work_is_refused_with_the_nearest_that_does(source, cls, parameters, nearest):
    with pytest.raises(UnsupportedError, match=f"The nearest entry that can is {nearest}: give framework_version="):
        plan(cls, source(), **parameters)


def test_a_pin_past_horovods_reach_is_refused_only_where_horovod_is_needed(source):
    parameters = {"framework_version": "2.15", "pip_packages": ["tensorflow==2.17.0"]}
    assert plan(TensorFlow, source("import horovod"), **parameters).job.packages.skip_horovod
    with pytest.raises(UnsupportedError, match=r"Pin 'tensorflow<2\.16'"):
        plan(TensorFlow, source(), distributed_training=Mpi(2), **parameters)


def test_the_users_own_mpi4py_opens_mpi_to_any_entry(source):
    job = plan(Keras, source(), framework_version="3", pip_packages=["mpi4py"], process_count_per_node=2).job
    assert (job.launcher, job.packages.conda[-1]) == ("mpi", "openmpi=4.1")


@pytest.mark.parametrize(
    ("files", "parameters", "compiled"),
    [
        ({}, {}, False),
        ({}, {"distributed_training": ParameterServer(2, 1)}, False),
        ({"train.py": "# import horovod, one day"}, {}, False),
        ({"old/x.py": "import horovod", ".amlignore": "old/"}, {}, False),
        ({}, {"distributed_training": Mpi(1)}, True),
        ({}, {"pip_packages": ["horovod==0.16.1"]}, True),
        ({"train.py": "try: import horovod.tensorflow\nfinally: pass"}, {}, True),
        ({"train.py": "import os, horovod.tensorflow as hvd"}, {}, True),
        ({"lib/deep/parallel.py": "def start():\n    from horovod import tensorflow"}, {}, True),
    ],
)
def test_horovod_is_compiled_only_for_a_job_that_can_use_it(source, files, parameters, compiled):
    assert plan(TensorFlow, source(files=files), **parameters).job.packages.skip_horovod is not compiled


@pytest.mark.parametrize(("distribution", "value"), [(None, None), (ParameterServer(2, 1), None), (MULTI_WORKER, "1")])
def test_legacy_keras_is_for_multi_worker_jobs_alone(source, distribution, value):
    job = plan(TensorFlow, source(), framework_version="2.22", distributed_training=distribution).job
    assert job.variables.get("TF_USE_LEGACY_KERAS") == value


def test_the_users_variable_beats_the_launchers(source):
    parameters = {"distributed_training": MULTI_WORKER, "environment_variables": {"TF_USE_LEGACY_KERAS": 0}}
    assert plan(TensorFlow, source(), framework_version="2.22", **parameters).job.variables == {
        "TF_USE_LEGACY_KERAS": "0"
    }


@pytest.mark.parametrize(("servers", "roles"), [(0, {"worker": 3}), (2, {"worker": 3, "ps": 2})])
def test_each_rank_has_its_own_task_in_one_cluster(source, servers, roles):
    script = """
        import os, time
        from estimators import Run
        Run.get_context().log("config", os.environ["TF_CONFIG"])
        open("outputs/" + os.environ["ESTIMATORS_RANK"], "w").close()
        while len(os.listdir("outputs")) < int(os.environ["ESTIMATORS_WORLD_SIZE"]):
            time.sleep(0.02)
    """
    distribution = ParameterServer(3, servers)
    run = Estimator(
        source(script), entry_script="train.py", user_managed=True, distributed_training=distribution
    ).submit()
    run.wait_for_completion()
    configs = [json.loads(run.get_metrics(rank=rank)["config"]) for rank in range(3 + servers)]
    cluster = configs[0]["cluster"]
    assert all(config["cluster"] == cluster for config in configs)
    assert {role: len(addresses) for role, addresses in cluster.items()} == roles
    assert len({cluster[config["task"]["type"]][config["task"]["index"]] for config in configs}) == 3 + servers


@pytest.mark.parametrize(
    ("distribution", "use_gpu", "warned"),
    [
        (Nccl(), False, True),
        (PyTorchConfiguration(process_count=2), False, True),
        (Nccl(), True, False),
        (Gloo(), False, False),
    ],
)
def test_nccl_without_gpus_is_warned_of(source, distribution, use_gpu, warned):
    warnings = plan(PyTorch, source(), distributed_training=distribution, use_gpu=use_gpu).warnings
    assert any("NCCL needs GPUs" in warning for warning in warnings) == warned
