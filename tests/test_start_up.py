"""What a submission loads. Each module here would cost every run several milliseconds."""

import json
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st
from packaging.requirements import Requirement

from estimators import ConfigurationError, Estimator
from estimators.build import engine
from estimators.config import catalogue
from estimators.config.requirements import SIMPLE
from estimators.store.shipped import shipped
from estimators.store.text_files import read_text
from tests.support import finish, logs, plain

HEAVY = {
    *("docker", "filelock", "fsspec", "numpy", "optuna", "packaging", "pandas", "pathspec", "psutil", "rattler"),
    *("rich", "ruamel", "typer", "click", "platformdirs", "starlette", "kubernetes", "IPython"),
    *("ast", "asyncio", "concurrent", "dataclasses", "http", "inspect", "logging", "sqlite3", "ssl", "tarfile"),
}
OTHER_LAYERS = tuple(f"estimators.{name}" for name in ("cli", "data", "legacy", "tuning", "ui", "runtime.gang"))
SUBMIT = """
import sys
from estimators import {estimator} as estimator
run = estimator("src", entry_script="train.py", {parameters}).submit()
assert run.wait_for_completion()["status"] == "Completed"
"""
SUPERVISE = """
import estimators.runs.collection, estimators.runs.standby, estimators.runs.supervisor as supervisor
for name in (*supervisor.LOADED_AHEAD, *supervisor.LOADED_WHILE_IDLE):
    __import__(name)
"""


def heavy_modules(code, monkeypatch):
    monkeypatch.delenv("ESTIMATORS_SETTINGS")  # A settings file is YAML.
    monkeypatch.setenv("XDG_CONFIG_HOME", str(Path.cwd()))
    program = f"import sys\nbefore = set(sys.modules)\n{code}\nprint(*set(sys.modules) - before)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert "estimators.runtime.records" in loaded
    return sorted(name for name in loaded if name.partition(".")[0] in HEAVY or name.startswith(OTHER_LAYERS))


def test_a_plain_submission_loads_nothing_heavy(source, monkeypatch):
    source()
    assert heavy_modules(SUBMIT.format(estimator="Estimator", parameters="user_managed=True"), monkeypatch) == []


def test_a_two_rank_submission_to_docker_loads_nothing_heavy(docker, source, monkeypatch):
    source()
    parameters = "framework_version='7.0.0', process_count_per_node=2"
    assert heavy_modules(SUBMIT.format(estimator="Chainer", parameters=parameters), monkeypatch) == []


@pytest.mark.parametrize("code", [SUPERVISE, "import estimators.runtime.wrapper"], ids=["supervisor", "wrapper"])
def test_what_runs_a_job_loads_nothing_heavy(code, monkeypatch):
    assert heavy_modules(code, monkeypatch) == []


def test_a_script_starts_with_none_of_our_modules(source):
    run = plain(source("import sys; print([name for name in sys.modules if name.startswith('estimators')])")).submit()
    finish(run)
    assert logs(run, rank=0) == "[]\n"


def test_entries_that_were_parsed_ahead_are_as_their_files_say():
    ahead = json.loads((shipped("environments") / catalogue.PARSED_FILE).read_text())
    paths = map(catalogue.entry_path, catalogue.list_entries())
    parsed = {read_text(path, "entry"): catalogue.parse_entry(path) for path in paths}
    both = ahead.keys() & parsed.keys()  # An entry that is new or edited is parsed when it is used.
    assert both and all(ahead[text] == parsed[text] for text in both), "Run `make locks`."


def test_the_engines_socket_and_its_command_agree(docker, monkeypatch, tmp_path):
    with monkeypatch.context() as patch:
        patch.setattr(engine, "ask", lambda *_: None)
        by_command = engine.find_image(docker), engine.is_rootless()
    assert (engine.find_image(docker), engine.is_rootless()) == by_command
    assert engine.find_image("estimators-test/absent:1") is None
    (tmp_path / "docker").write_text("#!/bin/sh\necho 'no engine' >&2; exit 1")
    (tmp_path / "docker").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(engine.EngineError, match="no engine"):
        engine.find_image(docker)


def test_a_lone_wrapper_holds_none_of_the_supervisors_files(source):
    script = """
    import os
    links = (f"/proc/{os.getppid()}/fd/{name}" for name in os.listdir(f"/proc/{os.getppid()}/fd"))
    print(sorted({os.path.basename(os.readlink(link)) for link in links}))
    """
    run = plain(source(script)).submit()
    finish(run)
    assert logs(run, rank=0) == "['launcher.log', 'null', 'rank-0.log']\n"


@given(st.from_regex(SIMPLE.pattern, fullmatch=True))
def test_a_requirement_that_skips_the_parser_is_one_that_it_takes(line):
    assert line.startswith(Requirement(line).name)


def test_a_refused_submission_leaves_no_supervisor(source):

    before = set(psutil.Process().children())
    with pytest.raises(ConfigurationError, match="missing"):
        Estimator(source(), entry_script="missing.py", user_managed=True).submit()
    assert set(psutil.Process().children()) <= before
