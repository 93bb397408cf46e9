"""The cache: built once, never half, in any folder, with no network, and through the user's mirrors."""

import os
import signal
import subprocess
import sys

import pytest

from estimators import BuildError, Chainer, ConfigurationError, Estimator, UnsupportedError
from estimators.build import mirrors
from estimators.build.conda import Conda
from estimators.build.prefix import COMPLETE, ensure_prefix
from estimators.store.settings import load_settings
from estimators.store.system import host_platform
from tests import environment_support as support
from tests.environment_support import built, empty_cache, leaks, locked, unique, value_in, wheel
from tests.support import finish, logs, missing_service, until

own_cache, server = support.own_cache, support.server
pytestmark = pytest.mark.usefixtures("own_cache")
SUBMIT = """
import sys
from estimators import Estimator

packages = {"conda_packages": ["six"], "pip_packages": ["tabulate"]}
run = Estimator(sys.argv[1], entry_script="train.py", use_docker=False, **packages).submit()
run.wait_for_completion()
print((run.path / "console/build.log").read_text())
"""


def test_a_second_submission_does_nothing_and_needs_no_network(source):
    unshare = ["unshare", "--net", *(["--map-root-user"] if os.getuid() else [])]
    if subprocess.run([*unshare, "true"], check=False).returncode:
        missing_service("this machine gives no network namespace")
    submit = [sys.executable, "-c", SUBMIT, source("import six, tabulate")]
    assert "Solving" in subprocess.check_output(submit, text=True)
    (line,) = subprocess.check_output([*unshare, *submit], text=True).strip().splitlines()
    assert line.startswith("The environment is ready")


def test_eight_submissions_on_a_cold_cache_build_once(source, tmp_path, monkeypatch):
    monkeypatch.setenv("ESTIMATORS_CACHE", str(empty_cache(tmp_path / "cold")))
    estimator = Estimator(
        source("import tabulate"), entry_script="train.py", pip_packages=["tabulate"], use_docker=False
    )
    runs = [estimator.submit() for _ in range(8)]
    assert len({finish(run)["ranIn"]["prefix"] for run in runs}) == 1
    said = "".join((run.path / "console/build.log").read_text() for run in runs)
    assert (said.count("Resolving pip packages"), said.count("Building the environment")) == (1, 1)


def test_a_build_killed_halfway_is_never_reused(source, own_cache, tmp_path):
    """The package's own build holds the installer still, with conda's half of the prefix in place."""
    folder, name, gate = source(), unique("slow"), tmp_path / "gate"
    setup = support.project(folder / name, name, "whole") / "setup.py"
    wait = "while os.path.exists(gate):\n    with open(gate, 'w') as file: file.write('in')\n    time.sleep(1)\n"
    setup.write_text(f"import os, time\ngate = {str(gate)!r}\n{wait}{setup.read_text()}")
    lock = locked(folder, pip_packages=[f"./{name}"])
    lock.save(tmp_path / "lock.json")
    gate.touch()
    code = (
        "from estimators.build.prefix import *; from estimators.store.settings import load_settings;"
        "ensure_prefix(Lock.load('lock.json'), load_settings())"
    )
    with subprocess.Popen([sys.executable, "-c", code], start_new_session=True) as builder:
        until(gate.read_text)
        os.killpg(builder.pid, signal.SIGKILL)
    gate.unlink()
    (half,) = [path for path in own_cache.glob("envs/*/") if path.is_dir() and not (path / COMPLETE).exists()]
    (half / "left-behind").touch()

    assert built(folder, pip_packages=[f"./{name}"]) == half
    assert value_in(half, name) == "whole"
    assert not (half / "left-behind").exists()


def test_a_long_cache_path_with_spaces_and_accents(source, tmp_path, monkeypatch, docker):
    cache = tmp_path / "mon caché, #1 à 100%20"
    cache /= "x" * (220 - len(os.fsencode(cache)))
    monkeypatch.setenv("ESTIMATORS_CACHE", str(empty_cache(cache)))
    script = """
        import chainermn, ssl, subprocess
        subprocess.check_call(["f2py", "-v"])
        print("size", chainermn.create_communicator("naive").size)
    """
    run = Chainer(source(script), entry_script="train.py", framework_version="7.0.0", process_count_per_node=2).submit()
    finish(run)
    assert "size 2" in logs(run, rank=1)


@pytest.mark.parametrize(
    ("name", "problem"),
    [("x" * 230, r"is \d+ bytes too long"), ("it's", 'has the character "\'"')],
)
def test_a_cache_that_conda_cannot_use_is_refused(source, tmp_path, monkeypatch, name, problem):
    monkeypatch.setenv("ESTIMATORS_CACHE", str(tmp_path / name))
    with pytest.raises(ConfigurationError, match=f"{problem}.\nHint: Set ESTIMATORS_CACHE"):
        Estimator(source(), entry_script="train.py").submit()


def test_a_lock_for_another_platform_is_refused(source):
    with pytest.raises(UnsupportedError, match="The lock is for osx-64"):
        ensure_prefix(locked(source())._replace(platform="osx-64"), load_settings())


@pytest.mark.parametrize(
    "setting",
    [
        "channel_alias: URL",
        "custom_channels: {conda-forge: URL}",
        "mirrored_channels: {conda-forge: [URL/conda-forge]}",
        "channels: [URL/conda-forge/]",
    ],
)
def test_condas_mirror_settings_are_honoured(server, tmp_path, monkeypatch, setting):
    name = unique("mirrored")
    support.conda_channel(server.folder / "private/conda-forge", name)
    (tmp_path / "condarc").write_text(setting.replace("URL", server.private))
    monkeypatch.setenv("CONDARC", str(tmp_path / "condarc"))
    conda = Conda(load_settings()._replace(cache=str(tmp_path / "cache")))
    (file,) = conda.solve([name], host_platform())
    assert file.channel == "conda-forge"

    with pytest.raises(BuildError, match="Installing conda packages failed"):
        conda.install([file._replace(sha256="0" * 64)], tmp_path / "refused", host_platform())
    conda.install([file], tmp_path / "prefix", host_platform())
    assert (tmp_path / "prefix/share" / name).read_text() == "here"
    (private,) = tmp_path.glob("cache/repodata/private-*")
    assert private.stat().st_mode & 0o077 == 0
    assert [file for file in leaks(tmp_path / "prefix", tmp_path / "cache") if not file.startswith(str(private))] == []


@pytest.mark.parametrize("by_file", [True, False])
def test_pips_mirror_settings_are_honoured(source, server, tmp_path, monkeypatch, by_file):
    name = unique("mirrored")
    wheel(server.folder / "private/simple" / name, name)
    (tmp_path / "pip.conf").write_text(f"[global]\nindex-url = {server.private}/simple\n")
    monkeypatch.setenv(*(("PIP_CONFIG_FILE", "pip.conf") if by_file else ("PIP_INDEX_URL", f"{server.private}/simple")))
    assert value_in(built(source(), pip_packages=[name]), name) == "1.0"
    assert "127.0.0.1" not in str(locked(source(), pip_packages=[name]))


def test_a_broken_pip_configuration_is_named(tmp_path, monkeypatch):
    (tmp_path / "pip.conf").write_text("index-url = nowhere")
    monkeypatch.setenv("PIP_CONFIG_FILE", str(tmp_path / "pip.conf"))
    with pytest.raises(ConfigurationError, match=r"pip\.conf cannot be read"):
        mirrors.pip_options()
