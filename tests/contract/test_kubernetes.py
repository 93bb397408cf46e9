"""Kubernetes' own: the objects that a run makes, and pods that cannot start. The user may only edit one namespace."""

import json
import shutil
import socket
import subprocess

import pytest

from estimators import EstimatorError, Resources
from tests.cluster_support import FINAL, HOLD, assert_whole, on, output, release
from tests.support import command, failure, missing_service, until

pytestmark = [on("kubernetes"), pytest.mark.slow]


def only(site, kind):
    (item,) = json.loads(site.cluster.kubectl("get", kind, "--output=json"))["items"]
    return item["spec"]


def test_an_indexed_job_and_a_headless_service_with_no_privileges_on_a_claim(site):
    site.define(host_path=None, volume_claim="practice")
    script = HOLD + '    run.log("seen", [os.getuid(), __import__("shutil").disk_usage("/dev/shm").total])\n'
    # The strictest of Kubernetes' own standards refuses any pod that asks for a privilege.
    site.cluster.kubectl("label", "namespace", "practice", "pod-security.kubernetes.io/enforce=restricted")
    try:
        run = site.holding(script, shm_size="384m", resources=Resources(cores=1, memory="1g"))
        job, service = only(site, "jobs"), only(site, "services")
        assert (job["completionMode"], job["completions"], service["clusterIP"]) == ("Indexed", 2, "None")
        requests = job["template"]["spec"]["containers"][0]["resources"]["requests"]
        assert requests["cpu"] == "1"
        assert requests["memory"] in ("1Gi", str(1 << 30))
        release(run)
        assert_whole(run)
    finally:
        site.cluster.kubectl("label", "namespace", "practice", "pod-security.kubernetes.io/enforce-")
    assert run.get_metrics()["seen"] == [1000, 384 << 20]
    site.assert_nothing_left(run)


@pytest.mark.parametrize("context", ["trainer", "admin"])
def test_a_missing_namespace_is_named_before_anything_is_sent(site, workspace, tmp_path, context):
    site.define(namespace="nowhere", context=context, load_command=f"touch {tmp_path}/sent")
    with pytest.raises(EstimatorError, match="nowhere"):
        site.job("pass").submit()
    checked = command("compute", "check", site.name, status=1)
    assert "nowhere" in checked.stdout + checked.stderr
    assert (workspace.list_runs(), (tmp_path / "sent").exists()) == ([], False)


def why_it_waits(run, words):
    """A run may wait for what can still come, or fail. Either way it must say why."""

    def said():
        details = run.get_details()
        text = f"{details['waitingFor']} {details.get('error')}"
        assert words in text or details["status"] not in FINAL, text
        return words in text

    until(said)
    run.cancel()


def test_a_pod_that_fits_no_node_says_why(site):
    run = site.job("pass", resources=Resources(memory="4000g")).submit()
    why_it_waits(run, "Insufficient memory")
    site.assert_nothing_left(run)


def test_a_pod_whose_image_never_arrived_says_why(site):
    for image in site.cluster.shell("node1", "ctr --namespace k8s.io images list --quiet").split():
        if "estimators-dockerfile" not in image and not image.startswith("sha256:"):
            site.cluster.shell("node1", f"ctr --namespace k8s.io images remove {image}")
    site.define(load_command="cat > /dev/null")
    run = site.job("pass").submit()
    assert "ErrImage" in failure(run)
    site.assert_nothing_left(run)


def test_a_pod_that_the_cluster_refuses_says_why(site):
    site.cluster.kubectl("create", "quota", "none", "--hard=pods=0")
    try:
        run = site.job("pass").submit()
        why_it_waits(run, "quota")
    finally:
        site.cluster.kubectl("delete", "quota", "none")
    site.assert_nothing_left(run)


def test_a_pod_that_runs_out_of_memory_says_so(site):
    run = site.job("hoard = [b'x' * 10**7 for _ in range(200)]", resources=Resources(memory="300m")).submit()
    assert "ran out of memory" in failure(run)


def test_a_deleted_pod_fails_the_run_and_its_log_stays(site):
    run = site.holding()
    site.cluster.kubectl("delete", "pods", "--selector=batch.kubernetes.io/job-completion-index=1", "--wait=false")
    failure(run)
    assert run.get_metrics(rank=1)["number"] == list(range(50))
    site.assert_nothing_left(run)


@pytest.fixture
def repository(site, tmp_path):
    """The node has no route out, so it has its own server of the same files, on the same port of its own loopback."""
    if not shutil.which("docker-registry"):
        missing_service("docker-registry is not installed")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    storage = {"filesystem": {"rootdirectory": str(tmp_path / "registry")}}
    configuration = tmp_path / "registry.yml"
    configuration.write_text(json.dumps({"version": "0.1", "storage": storage, "http": {"addr": f"127.0.0.1:{port}"}}))
    servers = []
    try:
        for entry in ([], ["nsenter", f"--target={site.cluster.process().children()[0].pid}", "--net"]):
            serve = [*entry, "docker-registry", "serve", configuration]
            servers.append(subprocess.Popen(serve, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL))
            until(lambda entry=entry: output(*entry, "ss", "-Hltn", f"sport = {port}"))
        yield f"127.0.0.1:{port}/jobs"
    finally:
        for server in servers:
            server.kill()
            server.wait()


def test_the_image_goes_by_a_repository(site, repository):
    site.define(load_command=None, image_repository=repository)
    run = site.holding()
    assert only(site, "jobs")["template"]["spec"]["containers"][0]["image"].startswith(f"{repository}:")
    release(run)
    assert_whole(run)
