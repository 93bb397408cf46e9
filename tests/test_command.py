"""The `estimators` command, as a process."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from typer.main import get_command
from typer.testing import CliRunner

from estimators.cli import app
from tests.support import ROOT, command, logs, until

JOB = "sourceDirectory: src\nscript: train.py\nenvironment: {python: {userManagedDependencies: true}}\n"


@pytest.fixture
def job(source):
    def write(script):
        source(script, {"../job.yml": JOB})
        return "job.yml"

    return write


def as_json(*arguments, **options):
    return json.loads(command(*arguments, "--json", **options).stdout, parse_constant=pytest.fail)


@pytest.mark.parametrize("name", ["chainer_mpi.yml", "chainer_host.yml"])
def test_an_example_from_submission_to_download(docker, name):
    submitted = as_json("submit", ROOT / "run_configs" / name, "--wait", "--experiment=digits", "--tag=note=a=b")
    run_id = submitted["id"]
    assert submitted == {"id": run_id, "status": "Completed"}
    (listed,) = as_json("runs")
    assert (listed["id"], listed["status"], listed["driver"], listed["tags"]) == (
        run_id,
        "Completed",
        "job",
        {"note": "a=b"},
    )
    assert as_json("show", run_id)["metrics"]["accuracy"] == listed["metrics"]["accuracy"] > 0.9
    assert "outputs/model.npz" in command("show", run_id[-8:]).stdout
    assert "accuracy=0.9" in command("runs", "--experiment=digits").stdout
    assert "test accuracy" in command("logs", run_id).stdout
    command("download", run_id, "outputs", "--output", "got")
    assert Path("got/outputs/model.npz").stat().st_size > 1000


def test_submit_returns_at_once_and_logs_follow_until_cancel(job, workspace):
    run_id = command(
        "submit", job("import sys, time\nprint(sys.argv[1:])\ntime.sleep(1000)"), "--", "--n", "1"
    ).stdout.strip()
    with subprocess.Popen(
        [sys.executable, "-m", "estimators", "logs", "-f", run_id], stdout=subprocess.PIPE
    ) as follower:
        assert follower.stdout.readline() == b"['--n', '1']\n"
        assert [each["id"] for each in as_json("runs", "--status=running")] == [run_id]
        assert as_json("cancel", run_id) == {"id": run_id, "status": "Canceled"}
    assert follower.returncode == 0
    until(lambda: logs(workspace.get_run(run_id)))


def test_wait_exits_with_1_for_a_failed_run_and_rerun_repeats_it(job):
    failed = as_json("submit", job("raise OSError('no data')"), "--wait", status=1)
    assert (failed["status"], "OSError: no data" in failed["error"]["message"]) == ("Failed", True)
    job("pass")
    assert "OSError: no data" in command("rerun", failed["id"], "--wait", status=1).stdout
    assert "OSError: no data" in command("show", failed["id"]).stdout


def test_json_stays_valid_with_nan(job):
    script = "from estimators import Run\nRun.get_context().log('loss', float('nan'))"
    run_id = as_json("submit", job(script), "--wait")["id"]
    assert as_json("show", run_id)["metrics"] == as_json("runs")[0]["metrics"] == {"loss": "NaN"}


def test_plan_and_versions():
    assert as_json("plan", ROOT / "run_configs/chainer_mpi.yml")["topology"]["ranks"] == 2
    assert [each["version"] for each in as_json("versions", "Chainer") if each["default"]] == ["5.1.0"]
    assert "chainer-7.8.1" in command("versions").stdout


@pytest.mark.parametrize(
    "arguments",
    [
        ["submit", "absent.yml"],
        ["submit", "."],
        ["submit", "job.yml", "--tag", "bare"],
        ["plan", "src/train.py"],
        ["plan", "job.yml", "--source", "absent"],
        ["show", "absent"],
        ["logs", "absent"],
        ["cancel", "absent"],
        ["download", "absent"],
        ["rerun", "absent"],
        ["runs", "--status", "asleep"],
        ["versions", "chainr"],
    ],
    ids=" ".join,
)
def test_an_error_is_one_message_with_a_hint(job, arguments):
    job("pass")
    result = command(*arguments, status=1)
    assert [line.split(":")[0] for line in result.stderr.splitlines()] == ["Error", "Hint"]
    assert result.stdout == ""


def test_doctor_on_a_working_machine(docker):
    findings = {each["check"]: each for each in as_json("doctor")}
    assert findings["docker"]["status"] == findings["base image"]["status"] == "ok"
    assert "Linux, macOS, and Windows through WSL2" in findings["system"]["detail"]


def test_doctor_names_the_fix(monkeypatch):
    monkeypatch.setenv("DOCKER_HOST", "unix:///nonexistent/docker.sock")
    assert "Until then, jobs run on the host" in command("doctor").stdout
    monkeypatch.setenv("ESTIMATORS_HOME", "/dev/null/workspace")
    assert "Set ESTIMATORS_HOME" in command("doctor", status=1).stdout


# There is no Windows to test on, so this takes away what Windows lacks, once the libraries have loaded.
AS_WINDOWS = """
import os, sys, asyncio, platformdirs, sqlite3, subprocess, typer, uuid, zoneinfo
sys.platform = "win32"
sys.modules.update(dict.fromkeys(["fcntl", "resource", "pwd", "grp", "termios"]))
del os.fork, os.uname, os.getuid
import estimators
for name in estimators.__all__:
    getattr(estimators, name)
from estimators.cli import main
main()
"""


@pytest.mark.parametrize("arguments", [["submit", "job.yml"], ["plan", "job.yml"], ["doctor"]])
def test_on_native_windows_the_import_works_and_points_to_wsl2(job, arguments):
    job("pass")
    result = subprocess.run([sys.executable, "-c", AS_WINDOWS, *arguments], capture_output=True, text=True)
    assert (result.returncode, "wsl --install" in result.stdout + result.stderr) == (1, True), result.stderr


def every_command(group, path=()):
    for name, member in group.commands.items():
        yield from every_command(member, (*path, name)) if hasattr(member, "commands") else [(*path, name)]


def test_usage_lines_name_arguments_in_capitals_and_bracket_them_once():
    for path in every_command(get_command(app)):
        usage = CliRunner().invoke(app, [*path, "--help"]).output.split("\n\n")[0]
        arguments = usage.split("[OPTIONS]")[1]
        assert arguments == arguments.upper() and "[[" not in arguments, usage
