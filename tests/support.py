"""Helpers that tests share."""

import os
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from estimators import Chainer, Estimator, Workspace

ROOT = Path(__file__).resolve().parent.parent
SHARED = ROOT.parent / "shared"
SAMPLE = ROOT / "samples/chainer_digits"


def missing_service(reason):
    """In CI every service must be there."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def plain(source_directory, **parameters):
    """A job on the tests' own Python, for what does not depend on the environment."""
    return Estimator(source_directory, entry_script="train.py", user_managed=True, **parameters)


def two_ranks(source_directory, **parameters):
    """An MPI job on Python 3.6, by default in Docker."""
    defaults = {"entry_script": "train.py", "framework_version": "7.0.0", "process_count_per_node": 2}
    return Chainer(source_directory, **defaults | parameters)


def finish(run, status="Completed"):
    """Wait, check the status, and return the details."""
    details = run.wait_for_completion(raise_on_error=False)
    assert details["status"] == status, f"{details.get('error')}\n{logs(run)}"
    return details


def failure(run):
    """Wait for the run to fail, and return why it did."""
    return finish(run, "Failed")["error"]["message"]


def logs(run, rank=None):
    return "".join(run.stream_logs(rank=rank))


def until(condition, seconds=300):
    """Return the condition's first true value. The limit only ends a hang; it measures nothing."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)
    return value


def copy_live(workspace, target):
    """As a backup does: a supervisor's draft may be renamed between the listing and the copying."""

    def copy_if_there(origin, copy):
        with suppress(FileNotFoundError):
            shutil.copy2(origin, copy)

    return Workspace(path=shutil.copytree(workspace.path, target, copy_function=copy_if_there))


def command(*arguments, status=0, **options):
    """Run the real command and check its exit status."""
    line = [sys.executable, "-m", "estimators", *map(str, arguments)]
    result = subprocess.run(line, capture_output=True, text=True, check=False, **options)
    assert result.returncode == status, result.stdout + result.stderr
    return result


def containers_of(run):
    listing = ["docker", "ps", "--all", "--quiet", f"--filter=label=estimators.run={run.id}"]
    return subprocess.check_output(listing, text=True).split()


def processes_of(run):
    """Found by working folder, so that this does not lean on how the library marks them."""
    everyone = psutil.process_iter(["cwd", "status", "cmdline"])
    return [p for p in everyone if (p.info["cwd"] or "").startswith(str(run.path)) and p.info["status"] != "zombie"]
