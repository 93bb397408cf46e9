"""SSH hosts have no scheduler, and may or may not have Docker."""

from functools import partial

import pytest

from estimators import EstimatorError, Mpi, Resources, Workspace
from tests.cluster_support import HOLD, assert_whole, await_log, job_processes, on, release
from tests.contract.test_logins import hung_home
from tests.support import finish, logs, until
from tests.terminal import OnTerminal

pytestmark = pytest.mark.slow


@on("ssh")
def test_two_runs_do_not_take_the_same_cores(site, tmp_path, monkeypatch):
    whole_host = Resources(cores=int(site.cluster.shell("node1", "nproc")))
    first = site.holding(resources=whole_host)
    # As from a second laptop, which shares nothing with the first but the hosts.
    monkeypatch.setenv("ESTIMATORS_HOME", str(tmp_path / "other"))
    monkeypatch.setenv("ESTIMATORS_QUEUE", str(tmp_path / "other queue"))
    site.cluster.target().register(Workspace())
    second = site.job(HOLD, resources=whole_host).submit()
    try:
        until(lambda: second.get_details()["waitingFor"] or "holding" in logs(second))
        assert (second.get_status(), "holding" in logs(second)) == ("Queued", False)
        release(first)
        assert_whole(first)
        await_log(second, "holding")
        release(second)
        assert_whole(second)
    finally:
        second.cancel()


@on("ssh")
def test_more_nodes_than_hosts_is_refused(site):
    with pytest.raises(EstimatorError, match="2 hosts"):
        site.job("pass", node_count=3).submit()


@on("ssh")
def test_the_hosts_have_nothing_installed_and_share_no_disk(site):
    assert site.cluster.shell("node1", "command -v python python3 docker rsync; touch here") == ""
    assert "here" not in site.cluster.shell("node2", "ls").split()


@on("ssh-docker")
def test_a_host_that_has_docker_runs_the_job_in_a_container(site):
    script = HOLD + '    run.log("shm", __import__("shutil").disk_usage("/dev/shm").total)\n'
    run = site.holding(script, node_count=1, distributed_training=Mpi(2), shm_size="384m")
    assert job_processes(run)
    release(run)
    assert_whole(run)
    assert run.get_metrics()["shm"] == 384 << 20
    assert finish(run)["ranIn"]["image"]
    site.assert_nothing_left(run)


@on("ssh")
def test_a_cancel_ends_although_the_hosts_disks_hang(site):
    run = site.holding()
    with hung_home(site.cluster):
        run.cancel()
    assert "may still be running" in str(finish(run, "Canceled")["warnings"])
    # The calls that were given up go on once the disk is back.
    site.assert_nothing_left(run)


@on("ssh")
def test_a_second_factor_is_asked_for_once_and_in_the_foreground(site, tmp_path, request):
    password, port = "s3cond-factor", 2222
    options = "-o AuthorizedKeysFile=/etc/ssh/authorized_keys -o HostKey=/etc/ssh/ssh_host_ed25519_key -o UsePAM=yes"
    options += " -o KbdInteractiveAuthentication=yes -o AuthenticationMethods=publickey,keyboard-interactive"
    for node in site.cluster.NODES:
        start = f"echo trainer:{password} | chpasswd; /usr/sbin/sshd -p {port} -o PidFile=/run/strict.pid {options}"
        site.cluster.shell(node, start, root=True)
        stop = "kill $(cat /run/strict.pid); usermod --password '*' trainer"
        request.addfinalizer(partial(site.cluster.shell, node, stop, root=True))
    usual = (site.cluster.folder / "ssh_config").read_text()
    (tmp_path / "config").write_text(f"Port {port}\nHostKeyAlias {site.cluster.address('node1')}\n{usual}")
    site.define(ssh_config=str(tmp_path / "config"))
    site.job("pass").script_run_config.save("job.yml")
    with OnTerminal("submit", "job.yml", "--wait") as terminal:
        for _ in site.cluster.NODES:
            terminal.expect("Password:")
            terminal.type(f"{password}\n")
        assert terminal.status() == 0, terminal.screen
    assert (terminal.screen.count("Password:"), password in terminal.screen) == (2, False)
    finish(site.job("pass").submit())  # With no terminal, on the same connections.
