"""Defining targets, and what a job asks of each. Nothing here contacts one."""

import json

import pytest

from estimators import (
    ComputeTarget,
    ConfigurationError,
    Datastore,
    KubernetesCompute,
    Resources,
    SlurmCompute,
    SshCompute,
    UnsupportedError,
)
from estimators.compute import slurm_script
from estimators.runtime.errors import nearest_hint
from tests.support import command, two_ranks


def test_the_command_adds_lists_and_removes(workspace):
    options = ["--login", "me@hpc", "--option=--constraint=a100", "--option", "-x node7", "--requeue"]
    command("compute", "add", "slurm", "hpc", *options, "--setup", "module load cuda", "--datastore", "big=/data/a=b")
    target = ComputeTarget(workspace, "hpc")
    assert (target.login, target.options, target.requeue) == ("me@hpc", ["--constraint=a100", "-x node7"], True)
    assert (target.setup, target.datastores) == (["module load cuda"], {"big": "/data/a=b"})
    assert [each["name"] for each in json.loads(command("compute", "list", "--json").stdout)] == ["local", "hpc"]
    command("compute", "remove", "hpc")
    assert "not in the workspace" in command("compute", "check", "hpc", status=1).stderr


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["pbs", "a"], "ssh, slurm, kubernetes"),
        (["ssh", "a"], "needs its hosts"),
        (["ssh", "a", "--host"], "needs a value"),
        (["ssh", "a", "--host", "-oProxyCommand=x"], "hosts cannot be"),
        (["slurm", "a", "--partition", ""], "partition cannot be ''"),
        (["slurm", "a", "--partiton", "gpu"], "partition"),
        (["kubernetes", "a", "--host-path", "/runs"], "image_repository or load_command"),
    ],
)
def test_a_bad_definition_is_named_and_not_kept(workspace, words, said):
    assert said in command("compute", "add", *words, status=1).stderr
    assert ComputeTarget.list(workspace) == []


def sbatch(source, workspace, definition, **parameters):
    SlurmCompute("hpc", **definition).register(workspace)
    return two_ranks(source(), compute_target="hpc", node_count=3, **parameters).plan().request.command


def test_sbatch_gets_the_size_and_the_targets_options(source, workspace):
    definition = {"partition": "gpu", "account": "lab", "qos": "high", "options": ["-C a100", "--comment=two words"]}
    words = sbatch(source, workspace, definition, vm_size="Standard_NC12", use_gpu=True, max_run_duration_seconds=600)
    size = {"--nodes=3", "--cpus-per-task=12", "--mem=114688M", "--gres=gpu:2", "--time=13", "--no-requeue"}
    assert size | {"--partition=gpu", "--account=lab", "--qos=high"} <= set(words)
    assert words[-4:-1] == ["-C", "a100", "--comment=two words"]


def test_only_a_low_priority_job_is_preemptible(source, workspace):
    definition = {"preemptible": ["--qos=low"]}
    assert "--qos=low" not in sbatch(source, workspace, definition)
    assert {"--qos=low", "--requeue"} <= set(sbatch(source, workspace, definition, vm_priority="lowpriority"))


def test_the_targets_own_memory_and_gpus_replace_ours(source, workspace):
    definition = {"options": ["--mem-per-cpu=2G", "--gres=gpu:a100:4"]}
    words = sbatch(source, workspace, definition, resources=Resources(4, "8g", 1), use_gpu=True)
    assert [word for word in words if word.startswith(("--mem", "--gres"))] == definition["options"]


@pytest.mark.parametrize("option", ["--nodes=9", "-n 4", "--output=x", "--array=1-3"])
def test_an_option_that_would_break_the_launch_is_refused(source, workspace, option):
    with pytest.raises(ConfigurationError, match="cannot be passed"):
        sbatch(source, workspace, {"options": [option]})


@pytest.mark.parametrize(("text", "minutes"), [("1:00", 1), ("4:00:00", 240), ("2-01:00:00", 2940), ("infinite", None)])
def test_a_partitions_limit_is_read(text, minutes):
    assert slurm_script.minutes(text) == minutes


def test_pods_ask_for_the_size_and_for_no_privilege(source, workspace):
    KubernetesCompute("k8s", image_repository="registry.example/ml", volume_claim="runs").register(workspace)
    size = {"resources": Resources(4, "8g", 2), "use_gpu": True, "shm_size": "1g"}
    plan = two_ranks(source(), compute_target="k8s", node_count=3, **size).plan()
    service, job = json.loads(plan.request.files["objects.json"])["items"]
    pod = job["spec"]["template"]["spec"]
    assert (service["spec"]["clusterIP"], job["spec"]["completionMode"], job["spec"]["completions"]) == (
        "None",
        "Indexed",
        3,
    )
    assert pod["containers"][0]["resources"]["requests"] == {"cpu": "4", "memory": str(8 << 30), "nvidia.com/gpu": "2"}
    assert {"name": "shm", "emptyDir": {"medium": "Memory", "sizeLimit": str(1 << 30)}} in pod["volumes"]
    assert pod["securityContext"]["runAsNonRoot"]
    assert pod["containers"][0]["securityContext"]["capabilities"] == {"drop": ["ALL"]}


def test_a_job_needs_as_many_hosts_as_nodes(source, workspace):
    SshCompute("lab", hosts=["a", "b"]).register(workspace)
    with pytest.raises(UnsupportedError, match="node_count is 3, and lab has 2 hosts"):
        two_ranks(source(), compute_target="lab", node_count=3).plan()


def test_slurm_refuses_an_image_of_the_users_own(source, workspace):
    with pytest.raises(UnsupportedError, match="its own image"):
        sbatch(source, workspace, {}, custom_docker_image="mine:1")


def test_data_that_is_there_need_not_be_here(source, workspace, tmp_path):
    (tmp_path / "empty").mkdir()
    store = Datastore.register_folder(workspace, "big", tmp_path / "empty")
    SlurmCompute("hpc", datastores={"big": "/lustre/big"}).register(workspace)
    job = two_ranks(source(), compute_target="hpc", script_params={"--data": store.path("train").as_download()})
    assert "/lustre/big/train" in job.plan().request.launch["variables"].values()


@pytest.mark.parametrize(
    ("asked", "fallback", "hint"),
    [("shrot", "", "Did you mean 'short'?"), ("gpu", "", ""), ("gpu", None, "Use one of: main, short.")],
)
def test_a_message_that_lists_the_choices_itself_does_not_get_them_twice(asked, fallback, hint):
    assert nearest_hint(asked, ["main", "short"], fallback) == hint
