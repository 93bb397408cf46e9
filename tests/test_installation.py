"""An installed package, far from the checkout, runs the main job."""

import json
import shutil
import subprocess
import sys

import pytest
from uv import find_uv_bin

from tests.support import ROOT


def copy_of_the_checkout(folder):
    """The tracked files as they are now, committed or not."""
    listed = subprocess.check_output(["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"], cwd=ROOT)
    for name in filter(None, listed.decode().split("\0")):
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    return folder


def wheel(folder):
    subprocess.run([sys.executable, "-m", "build", "--outdir", folder.parent / "dist", folder], check=True)
    return str(next(folder.parent.glob("dist/*.whl")))


def git_url(folder):
    for words in (["init"], ["add", "."], ["-c", "user.name=test", "-c", "user.email=test@localhost", "commit", "-m."]):
        subprocess.run(["git", *words], cwd=folder, check=True, capture_output=True)
    return f"git+{folder.as_uri()}"


@pytest.mark.parametrize("package", [wheel, git_url])
def test_an_install_runs_the_shipped_example(docker, tmp_path, package):
    checkout, environment = copy_of_the_checkout(tmp_path / "checkout"), tmp_path / "venv"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", environment], check=True)
    install = [find_uv_bin(), "pip", "install", "--system-certs", "--python", environment, package(checkout)]
    subprocess.run(install, check=True)
    shutil.rmtree(checkout)
    (installed,) = environment.glob("lib/*/site-packages/estimators")
    assert (installed / "shipped/run_configs/schema.json").exists()
    line = [
        environment / "bin/estimators",
        "submit",
        installed / "shipped/run_configs/chainer_mpi.yml",
        "--wait",
        "--json",
    ]
    result = subprocess.run(line, capture_output=True, text=True)
    assert json.loads(result.stdout)["status"] == "Completed", result.stderr
    assert "rank 1 of 2" in result.stderr
    assert "Solving" not in result.stderr
