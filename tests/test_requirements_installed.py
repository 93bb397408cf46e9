"""Requirement files, resolved and installed for real."""

import os
import shutil

import pytest

from estimators import BuildError, Chainer, ConfigurationError, Estimator, EstimatorWarning
from estimators.build.prefix import ensure_prefix
from estimators.store.settings import load_settings
from tests import environment_support as support
from tests.environment_support import PASSWORD, built, commit, leaks, locked, project, sha256, unique, value_in, wheel
from tests.support import failure, finish, logs

own_cache, server = support.own_cache, support.server
pytestmark = pytest.mark.usefixtures("own_cache")
FILE = {"pip_requirements_file": "requirements.txt"}
LOCAL = "--no-index\n--find-links wheels\n"


def pip_versions(lock):
    return {package.name: package.version for package in lock.pip}


def test_includes_constraints_extras_and_markers(source):
    files = {
        "requirements.txt": LOCAL + "-r lists/more.txt\n-c lists/limits.txt\nabsent ; python_version < '3'\n",
        "lists/more.txt": "outer[plus] ; sys_platform != 'win32'\n",
        "lists/limits.txt": "inner<2\nunused==5\n",
    }
    folder = source(files=files, name="my código #2")
    wheel(folder / "wheels", "outer", requires=["inner ; extra == 'plus'"], extras=["plus"])
    for version in ("1.0", "2.0"):
        wheel(folder / "wheels", "inner", version)
    assert pip_versions(locked(folder, **FILE)) == {"outer": "1.0", "inner": "1.0"}
    assert value_in(built(folder, **FILE), "inner") == "1.0"

    (folder / "lists/limits.txt").write_text("inner<3\n")
    assert pip_versions(locked(folder, **FILE))["inner"] == "2.0"


@pytest.mark.parametrize("lines", [LOCAL + "tiny", "./wheels/tiny-1.0-py3-none-any.whl"])
def test_a_rebuilt_wheel_makes_a_new_environment(source, lines):
    folder = source(files={"requirements.txt": lines}, name="with space")
    for value in ("first", "other"):
        wheel(folder / "wheels", "tiny", code=f"VALUE = {value!r}")
        assert value_in(built(folder, **FILE), "tiny") == value


def test_a_local_project_and_the_wheel_that_it_names(source, tmp_path):
    folder = source(files={"requirements.txt": "-r lists/dev.txt", "lists/dev.txt": "-e ./mine"})
    needed = wheel(tmp_path / "elsewhere", "needed", "3.0")
    project(folder / "mine", "mine", "first", [f"needed @ {needed.as_uri()}"])
    prefix = built(folder, **FILE)
    assert (value_in(prefix, "mine"), value_in(prefix, "needed")) == ("first", "3.0")
    assert built(folder, **FILE) == prefix

    (folder / "mine/mine.py").write_text("VALUE = 'second'")
    assert value_in(built(folder, **FILE), "mine") == "second"


def test_a_folder_that_changed_after_locking_is_refused(source):
    folder = source()
    project(folder / "mine", "mine", "first")
    lock = locked(folder, pip_packages=["./mine"])
    (folder / "mine/mine.py").write_text("VALUE = 'second'")
    with pytest.raises(BuildError, match="has changed since mine was locked"):
        ensure_prefix(lock, load_settings())


def test_a_branch_is_followed_and_remembered(source, tmp_path, capsys):
    repository = project(tmp_path / "repository/sub", "mine", "first").parent
    commit(repository)
    folder, wanted = source(), {"pip_packages": [f"git+{repository.as_uri()}@main#egg=mine&subdirectory=sub"]}
    assert value_in(built(folder, **wanted), "mine") == "first"
    project(repository / "sub", "mine", "second")
    commit(repository)
    prefix = built(folder, **wanted)
    assert value_in(prefix, "mine") == "second"

    shutil.rmtree(repository)
    assert built(folder, **wanted) == prefix
    assert "last known commit" in capsys.readouterr().out


def test_hashes_are_checked_and_needed_for_all(source):
    folder = source()
    outer, inner = wheel(folder / "wheels", "outer", requires=["inner"]), wheel(folder / "wheels", "inner")
    first = f"{LOCAL}outer==1.0 \\\n  --hash=sha256:{sha256(outer)}\n"

    def attempt(text):
        (folder / "requirements.txt").write_text(text)
        return locked(folder, **FILE)

    assert pip_versions(attempt(f"{first}inner==1.0 --hash=sha256:{sha256(inner)}")) == {"outer": "1.0", "inner": "1.0"}
    with pytest.raises(BuildError, match=f"need theirs too:\n  inner==1.0 --hash=sha256:{sha256(inner)}"):
        attempt(first)
    with pytest.raises(BuildError, match=r"No file of inner 1\.0 has a hash"):
        attempt(f"{first}inner==1.0 --hash=sha256:{'0' * 64}")
    with pytest.raises(BuildError, match=r"No file of six 1\.16\.0 has a hash"):
        attempt(f"six==1.16.0 --hash=sha256:{'0' * 64}")


def test_prereleases_need_asking_for(source):
    folder = source()
    for version in ("1.0", "2.0b1"):
        wheel(folder / "wheels", "tiny", version)
    lines = [*LOCAL.splitlines(), "tiny"]
    assert pip_versions(locked(folder, pip_packages=lines)) == {"tiny": "1.0"}
    assert pip_versions(locked(folder, pip_packages=["--pre", *lines])) == {"tiny": "2.0b1"}


def test_no_index_still_gets_the_entrys_packages(source):
    folder = source(files={"requirements.txt": LOCAL + "tiny"})
    wheel(folder / "wheels", "tiny", requires=["numpy"])
    prefix = built(folder, Chainer, framework_version="7.0.0", **FILE)
    assert (value_in(prefix, "tiny"), value_in(prefix, "chainer", "__version__")) == ("1.0", "7.0.0")


def test_a_file_at_a_url_is_read_and_remembered(source, server):
    for version in ("1.0", "2.0"):
        wheel(server.folder / "wheels", "tiny", version)
    (server.folder / "private/all.txt").write_text(f"--no-index\n-f {server.url}/wheels/\n-c limits.txt\ntiny\n")
    folder, wanted = source(), {"pip_packages": [f"-r {server.private}/all.txt"]}
    for limit, version in (("tiny<2", "1.0"), ("tiny<3", "2.0")):
        (server.folder / "private/limits.txt").write_text(limit)
        assert value_in(built(folder, **wanted), "tiny") == version
    with pytest.raises(BuildError, match="404"):
        locked(folder, pip_packages=[f"-c {server.url}/absent.txt"])
    server.shutdown()
    server.server_close()
    assert pip_versions(locked(folder, **wanted)) == {"tiny": "2.0"}


def self_building(folder, name):
    """A project whose build needs nothing from an index."""
    ready = wheel(folder, name).name
    (folder / "pyproject.toml").write_text("[build-system]\nrequires = []\nbuild-backend = 'b'\nbackend-path = ['.']")
    build = f"def build_wheel(folder, *_, **__):\n    shutil.copy({ready!r}, folder)\n    return {ready!r}"
    (folder / "b.py").write_text(f"import shutil\n{build}")
    return folder


@pytest.fixture
def git_calls(tmp_path, monkeypatch):
    """A file with the command line of each call of git."""
    spy = tmp_path / "bin/git"
    spy.parent.mkdir()
    spy.write_text(f'#!/bin/sh\necho "$@" >> "{tmp_path}/git-calls"\nexec {shutil.which("git")} "$@"\n')
    spy.chmod(0o755)
    monkeypatch.setenv("PATH", f"{spy.parent}:{os.environ['PATH']}")
    return tmp_path / "git-calls"


@pytest.mark.parametrize("by_variable", [False, True])
def test_passwords_are_used_and_kept_nowhere(source, server, workspace, own_cache, git_calls, monkeypatch, by_variable):
    indexed, direct, cloned, from_conda = (unique(stem) for stem in ("indexed", "direct", "cloned", "conda"))
    private, url = server.folder / "private", server.private
    wheel(private / "simple" / indexed, indexed)
    support.conda_channel(private / "channel", from_conda)
    commit(self_building(private / "repository", cloned))
    if by_variable:
        monkeypatch.setenv("TOKEN", PASSWORD)
        url = url.replace(PASSWORD, "${TOKEN}")
    text = f"""
        channels: ['{url}/channel', conda-forge]
        dependencies:
          - python=3.8.13
          - {from_conda}
          - pip:
            - --index-url {url}/simple
            - {indexed}
            - {url}/{wheel(private, direct).name}
            - {cloned} @ git+{url}/repository/.git
    """
    script = f"import sys, {indexed}, {direct}, {cloned}; print(open(sys.prefix + '/share/{from_conda}').read())"
    folder = source(script, {"../conda.yml": text})

    estimator = Estimator(folder, entry_script="train.py", conda_dependencies_file="../conda.yml", use_docker=False)
    run = estimator.submit()
    finish(run)
    assert "here" in logs(run, rank=0)
    assert "fetch" in git_calls.read_text()
    assert leaks(workspace.path, git_calls, own_cache / "locks", run.get_details()["ranIn"]["prefix"]) == []
    assert PASSWORD not in f"{estimator.plan()} {estimator.run_config} {estimator.conda_dependencies}"


def test_a_wrong_password_fails_the_run_and_is_not_quoted(source, server, workspace):
    wrong = server.private.replace(support.USER, "stranger")
    run = Estimator(
        source(), entry_script="train.py", pip_packages=[f"-i {wrong}/simple", "tiny"], use_docker=False
    ).submit()
    assert "401" in failure(run)
    assert leaks(workspace.path) == []


def test_an_unset_variable_is_refused_at_submission(source, workspace):
    lines = ["-i http://me:${NO_SUCH_TOKEN}@127.0.0.1:1/simple", "tiny"]
    with pytest.raises(ConfigurationError, match="NO_SUCH_TOKEN, which is not set"):
        Estimator(source(), entry_script="train.py", pip_packages=lines).submit()
    assert not list(workspace.get_runs())


def test_standard_modules_and_the_vendors_sdk_are_never_fetched(source):
    folder = source("import json, tiny")
    wheel(folder / "wheels", "tiny", requires=["azureml-core>=1"])
    lines = [*LOCAL.splitlines(), "json", "struct", "azureml-defaults==1.0.79", "azureml-sdk[notebooks]", "tiny"]
    with pytest.warns(EstimatorWarning, match="Python itself has them: json, struct"):
        finish(Estimator(folder, entry_script="train.py", pip_packages=lines, use_docker=False).submit())
    assert pip_versions(locked(folder, pip_packages=lines)) == {"tiny": "1.0"}


def test_a_signed_url_is_used_whole_and_its_signature_is_kept_nowhere(source, server, workspace):
    name = unique("signed")
    url = f"{server.url}/{wheel(server.folder, name).name}?sv=2019&sig={support.PASSWORD}"
    finish(Estimator(source(f"import {name}"), entry_script="train.py", pip_packages=[url], use_docker=False).submit())
    assert {path.partition("?")[2] for path in server.asked} == {f"sv=2019&sig={support.PASSWORD}"}
    assert leaks(workspace.path) == []
