"""What the two targets that are reached over SSH have in common."""

import os
from contextlib import contextmanager

import pytest

from estimators import Datastore, EstimatorError
from tests.cluster_support import assert_whole, job_processes, on, output, release
from tests.support import command, finish, until

pytestmark = [on("ssh", "slurm"), pytest.mark.slow]


def assert_refused(site, workspace, *words, **changes):
    """Both `compute check` and a submission name the fault, and nothing reaches the hosts."""
    unused = f"/home/trainer/unused-{os.urandom(4).hex()}"
    site.define(work_folder=f"{unused}/work", cache_folder=f"{unused}/cache", **changes)
    with pytest.raises(EstimatorError) as caught:
        site.job("pass").submit()
    checked = command("compute", "check", site.name, status=1)
    for word in words:
        assert word in str(caught.value)
        assert word in checked.stdout + checked.stderr
    assert workspace.list_runs() == []
    for node in site.cluster.LOGINS.values():
        assert site.cluster.shell(node, f"find {unused} -type f 2>/dev/null || true") == ""


def last_host_with(site, tmp_path, old, new):
    """The alias of the last host, and an ssh_config that differs for it alone."""
    alias, config = list(site.cluster.LOGINS)[-1], (site.cluster.folder / "ssh_config").read_text()
    own, _, common = config.partition("Host *\n")
    (tmp_path / "config").write_text(f"{own}Host {alias}\n{common.replace(old, new)}Host * !{alias}\n{common}")
    return alias, str(tmp_path / "config")


def test_an_unreachable_host_is_named(site, workspace, tmp_path):
    alias, config = last_host_with(site, tmp_path, "Port 22", "Port 2")
    assert_refused(site, workspace, alias, "Connection refused", ssh_config=config)


def test_a_refused_key_is_named(site, workspace, tmp_path):
    output("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", tmp_path / "key")
    alias, config = last_host_with(site, tmp_path, f"{site.cluster.folder}/key", f"{tmp_path}/key")
    assert_refused(site, workspace, alias, "Permission denied", ssh_config=config)


def test_an_unknown_host_key_is_named(site, workspace, tmp_path):
    alias, config = last_host_with(site, tmp_path, f"{site.cluster.folder}/known_hosts", f"{tmp_path}/known_hosts")
    assert_refused(site, workspace, alias, "key verification failed", ssh_config=config)


def test_a_dropped_connection_loses_nothing(site):
    run = site.holding()
    assert site.cluster.drop_connections()
    until(site.cluster.drop_connections)  # And the one that replaces it.
    release(run)
    assert_whole(run)


@contextmanager
def lapsed_login(cluster):
    for node in cluster.LOGINS.values():
        cluster.shell(node, "mv /etc/ssh/authorized_keys /etc/ssh/lapsed", root=True)
    try:
        cluster.drop_connections()
        yield
    finally:
        for node in cluster.LOGINS.values():
            cluster.shell(node, "mv /etc/ssh/lapsed /etc/ssh/authorized_keys", root=True)


def test_a_lapsed_login_is_shown_and_never_fails_the_run(site):
    run = site.holding()
    with lapsed_login(site.cluster):
        shown = until(lambda: "last seen" in (text := command("show", run.id).stdout).lower() and text)
        assert f"estimators compute check {site.name}" in shown
        release(run)
        until(lambda: not job_processes(run))
        assert run.get_status() == "Running"
    command("compute", "check", site.name)
    assert_whole(run)


def received(cluster):
    counter = "cat /sys/class/net/eth*/statistics/rx_bytes"
    return sum(int(count) for node in cluster.LOGINS.values() for count in cluster.shell(node, counter).split())


def test_a_second_run_sends_only_the_changed_files(site, source):
    size, folder = 8 << 20, source()
    (folder / "weights.bin").write_bytes(os.urandom(size))
    sent = []
    for number in (1, 2):
        source(f"""
            import os
            from estimators import Run
            Run.get_context().log("seen", [{number}, os.path.getsize("weights.bin")])
        """)
        before = received(site.cluster)
        run = site.job(folder).submit()
        finish(run)
        sent.append(received(site.cluster) - before)
        assert run.get_metrics(rank=1)["seen"] == [number, size]
    assert sent[0] > size > 4 * sent[1]


def test_set_up_lines_and_data_that_is_already_there(site, workspace, tmp_path):
    script = """
        import os, sys
        from estimators import Run
        Run.get_context().log("seen", [os.environ["LOADED"], sys.argv[2], open(sys.argv[2] + "/a.txt").read()])
    """
    for node in site.cluster.LOGINS.values():
        site.cluster.shell(node, "mkdir -p corpus/part && printf there > corpus/part/a.txt")
    (tmp_path / "corpus/part").mkdir(parents=True)
    (tmp_path / "corpus/part/a.txt").write_text("here")
    corpus = Datastore.register_folder(workspace, "corpus", tmp_path / "corpus")
    site.define(
        setup=['module() { export LOADED="$2"; }', "module load 'cuda 12'"],
        datastores={"corpus": "/home/trainer/corpus"},
    )
    run = site.job(script, script_params={"--data": corpus.path("part")}).submit()
    finish(run)
    assert [run.get_metrics(rank=rank)["seen"] for rank in (0, 1)] == [
        ["cuda 12", "/home/trainer/corpus/part", "there"]
    ] * 2


@contextmanager
def hung_home(cluster):
    """Every command that comes by SSH waits, as in a home folder whose server has gone."""
    for node in cluster.LOGINS.values():
        cluster.shell(node, "mv .bashrc kept; echo 'while [ -e ~/kept ]; do sleep 1; done' > .bashrc")
    try:
        yield
    finally:
        for node in cluster.LOGINS.values():
            cluster.shell(node, "mv kept .bashrc")


def test_a_disk_that_hangs_is_shown_and_the_run_goes_on(site):
    run = site.holding()
    with hung_home(site.cluster):
        until(lambda: "may hang" in str(run.get_details()["warnings"]))
        assert run.get_status() == "Running"
    release(run)
    assert_whole(run)
