"""What real sites have and a practice cluster lacks: profiles, a wrapped and busy sbatch, and cleaners."""

import os
from contextlib import contextmanager

import pytest

from estimators import GridParameterSampling, HyperDriveConfig, PrimaryMetricGoal, TargetError, choice
from estimators.runs import submission
from tests.cluster_support import assert_whole, on, release
from tests.contract.test_logins import lapsed_login
from tests.support import command, finish, until

pytestmark = [on("slurm"), pytest.mark.slow]
TIMED_OUT = "sbatch: error: Batch job submission failed: Socket timed out on send/recv operation"
# The controller takes each job, and its answer is lost.
BUSY_SBATCH = f"""
sbatch() {{
    [ "$1" != --test-only ] || {{ command sbatch "$@"; return; }}
    echo >> ~/submitted; command sbatch $HOLD "$@" >/dev/null; echo '{TIMED_OUT}' >&2; return 1
}}
"""


@contextmanager
def profile(site, text):
    site.slurm(f"cat > .bash_profile <<'END'\n{text}\nEND\necho 'echo Goodbye' > .bash_logout")
    try:
        yield
    finally:
        site.slurm("rm -f .bash_profile .bash_logout submitted")


def test_a_profile_and_a_busy_controller_neither_lose_a_job_nor_double_it(site):
    with profile(site, f"echo Welcome; set -C; export SQUEUE_PARTITION=low SBATCH_WAIT=1 {BUSY_SBATCH}"):
        run = site.holding()
        release(run)
        assert_whole(run)
        assert site.slurm("wc -l < submitted") == "1"


def test_a_cancel_finds_a_job_whose_id_never_came(site):
    busy_squeue = "squeue() { echo 'Socket timed out on send/recv operation' >&2; return 1; }"
    with profile(site, f"export SCANCEL_PARTITION=low HOLD=--hold; {busy_squeue} {BUSY_SBATCH}"):
        run = site.job("pass").submit()
        until(lambda: site.leftovers(run), seconds=800)
        run.cancel()
    finish(run, "Canceled")
    assert site.leftovers(run) == []


def test_a_login_that_lapses_before_the_run_is_sent_only_holds_it_up(site, monkeypatch):
    hand_over, created = submission.hand_over, []
    monkeypatch.setattr(submission, "hand_over", lambda *arguments: created.append(arguments[:3]))
    run = site.job("pass").submit()
    with lapsed_login(site.cluster):
        hand_over(*created[0])
        assert "estimators compute check" in until(lambda: run.get_details()["waitingFor"], seconds=800)
    command("compute", "check", site.name)
    finish(run)


def test_a_sweep_waits_for_a_login(site, monkeypatch):
    started = []
    monkeypatch.setattr("estimators.tuning.submission.start_supervisor", lambda _, lock, *a, **k: started.append(lock))
    script = "import sys; from estimators import Run; Run.get_context().log('score', int(sys.argv[2]))"
    sweep = HyperDriveConfig(
        estimator=site.job(script, node_count=1),
        hyperparameter_sampling=GridParameterSampling({"x": choice(1, 2)}),
        primary_metric_name="score",
        primary_metric_goal=PrimaryMetricGoal.MAXIMIZE,
        max_total_runs=2,
    ).submit()
    with lapsed_login(site.cluster):
        os.close(*started)  # The next look starts its supervisor.
        until(lambda: "estimators compute check" in str(sweep.get_details()["warnings"]))
        assert sweep.get_status() == "Running"
    command("compute", "check", site.name)
    finish(sweep)
    assert sorted(trial.get_metrics()["score"] for trial in sweep.get_children()) == [1, 2]


def test_a_node_gets_back_what_a_cleaner_took_from_its_environment(site):
    finish(site.job("pass").submit())
    clean = "for env in /tmp/estimators-*/envs/*; do rm $env/lib/python3*/this.py; touch -d -2days $env/.whole; done"
    site.cluster.shell("node2", clean)
    finish(site.job("import this").submit())


def test_a_job_over_the_users_submit_limit_waits_its_turn(site):
    """The practice cluster has no accounting. These are the words of one that has."""
    refusal = "sbatch: error: QOSMaxSubmitJobPerUserLimit"
    limited = f'sbatch() {{ [ -e ~/submitted ] || {{ echo "{refusal}" >&2; return 1; }}; command sbatch "$@"; }}'
    with profile(site, limited):
        with pytest.raises(TargetError, match="QOSMaxSubmitJobPerUserLimit"):
            site.job("pass").submit()  # With no job to wait for, the limit is zero.
        earlier = site.slurm("sbatch --parsable --hold --wrap=true")
        waiting, canceled = (site.job("pass").submit() for _ in range(2))
        for run in (waiting, canceled):
            until(lambda run=run: "QOSMaxSubmitJobPerUserLimit" in str(run.get_details()["waitingFor"]), seconds=800)
            assert run.get_status() == "Queued"
        canceled.cancel()
        finish(canceled, "Canceled")
        site.slurm(f"scancel {earlier}; touch submitted")
        finish(waiting)
