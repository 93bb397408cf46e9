"""A secret reaches its job, and no record, log, image or command line."""

import json
import os
import pty
import shutil
import signal
import subprocess
import sys
import termios
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from estimators import (
    ConfigurationError,
    Environment,
    EstimatorWarning,
    Resources,
    Run,
    ScriptRunConfig,
    Secret,
    Workspace,
    WorkspaceError,
)
from estimators.planning.secrets import looks_secret
from estimators.runtime.masking import StreamMask
from estimators.runtime.system import usable_cores
from estimators.store.secrets import (
    make_private_folder,
    private_folder,
    remove_abandoned_folders,
    secrets_folder,
    tie_to_run,
)
from tests.secret_search import check_secrets_stay_secret, in_files, in_processes, new_value
from tests.support import command, copy_live, failure, finish, logs, plain, two_ranks, until

KEEP_TOKEN = "import os; open('outputs/token', 'w').write(os.environ['TOKEN'])"
TOKEN = {"TOKEN": Secret("HF_TOKEN")}


@pytest.fixture
def vault(workspace, monkeypatch):
    monkeypatch.delenv("HF_TOKEN", raising=False)
    return workspace.get_default_keyvault()


def kept_token(run):
    finish(run)
    return (run.path / "outputs/token").read_bytes().decode()


def test_a_value_is_nowhere_but_in_the_ranks_of_a_container(docker, source, workspace, monkeypatch):
    def make(script, **parameters):
        return two_ranks(source(script), **parameters)

    locks = Path(os.environ["ESTIMATORS_CACHE"], "locks")
    check_secrets_stay_secret(make, workspace, monkeypatch, folders=[locks])


def test_the_search_finds_a_value_that_is_given_in_plain_text(source, workspace):
    value = new_value()
    run = plain(source("import time; time.sleep(900)"), script_params={"--token": value}).submit()
    until(lambda: in_processes(value))
    assert str(run.path / "job.json") in in_files(value, workspace.path)


def test_the_clients_variable_beats_the_vault_and_a_rerun_looks_again(source, vault, monkeypatch):
    vault.set_secret("HF_TOKEN", "from the vault: $HOME 'é'\n")
    run = plain(source(KEEP_TOKEN), environment_variables=TOKEN).submit()
    assert kept_token(run) == "from the vault: $HOME 'é'\n"
    assert run.get_environment().environment_variables == TOKEN
    monkeypatch.setenv("HF_TOKEN", "from the client")
    assert kept_token(run.rerun()) == "from the client"


def test_a_secret_with_no_value_refuses_the_submission(source, vault, workspace):
    estimator = plain(source(), environment_variables=TOKEN)
    assert "TOKEN=<the secret HF_TOKEN>" in str(estimator.plan())
    assert "estimators secret set HF_TOKEN" in estimator.plan().warnings[0]
    with pytest.raises(ConfigurationError, match="estimators secret set HF_TOKEN"):
        estimator.submit()
    assert workspace.list_runs() == []


@pytest.mark.parametrize(
    ("call", "given"), [("get_secret('first')", ["first"]), ("get_secret('fir' + 'st')", ["first", "second"])]
)
def test_a_job_is_given_the_secrets_that_its_source_asks_for(source, vault, call, given):
    vault.set_secrets({"first": "one", "second": "two"})
    script = f"""
        import json, os
        from estimators import Run
        run = Run.get_context()
        assert run.{call} == run.experiment.workspace.get_default_keyvault().{call} == "one"
        run.log_list("given", sorted(json.load(open(os.environ["ESTIMATORS_PRIVATE"] + "/secrets.json"))))
    """
    run = plain(source(script)).submit()
    finish(run)
    assert run.get_metrics() == {"given": given}
    assert run.get_secrets(["second", "third"]) == {"second": "two", "third": None}


def test_a_job_cannot_ask_for_the_clients_variables(source, vault, monkeypatch):
    vault.set_secret("other", "value")
    monkeypatch.setenv("UNDECLARED", "value")
    run = plain(source("from estimators import Run; Run.get_context().get_secret('UNDECLARED')")).submit()
    assert "estimators secret set UNDECLARED" in failure(run)


def test_an_offline_run_reads_its_variables(monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "mine")
    assert Run.get_context().get_secret("HF_TOKEN") == "mine"
    with pytest.raises(WorkspaceError, match="Set the variable absent"):
        Run.get_context().get_secret("absent")


def test_what_a_failing_job_prints_is_masked_in_its_log_and_its_error(source, vault, workspace):
    mark = new_value()
    vault.set_secret("HF_TOKEN", f'a/b "é"\n{mark}')
    script = """
        import json, os, subprocess, sys, urllib.parse
        token = os.environ["TOKEN"]
        for letter in token:
            os.write(1, letter.encode())
        print("", repr(token), json.dumps(token), urllib.parse.quote(token), token.split()[-1])
        subprocess.run('echo "$TOKEN" >&2; yes &', shell=True, stdout=subprocess.DEVNULL)
        raise ValueError(token)
    """
    run = plain(source(script), environment_variables=TOKEN).submit()
    assert "ValueError: ***" in failure(run)
    assert logs(run, rank=0).startswith("*** '***' \"***\" *** ***\n***\n")
    assert in_files(mark, workspace.path) == []


@given(st.lists(st.text("abc-", max_size=6)))
def test_masking_does_not_depend_on_how_the_output_is_cut(pieces):
    mask, whole = StreamMask(["abcab", "abca", "aab"]), StreamMask(["abcab", "abca", "aab"])
    cut = b"".join(mask.feed(piece.encode()) for piece in pieces) + mask.rest()
    assert cut == whole.feed("".join(pieces).encode()) + whole.rest()
    assert b"abca" not in cut
    assert b"aab" not in cut


def test_values_are_the_owners_alone_and_do_not_outlive_a_deleted_run(source, vault):
    vault.set_secret("HF_TOKEN", "value")
    plain(source("import time; time.sleep(900)"), resources=Resources(cores=usable_cores())).submit()
    run = plain(source(), environment_variables=TOKEN).submit()
    paths = [secrets_folder(), vault.path, private_folder(run.id), private_folder(run.id) / "secrets.json"]
    assert [path.stat().st_mode & 0o077 for path in paths] == [0] * 4
    plain(source()).submit()
    assert private_folder(run.id).exists()
    os.kill(run.get_details()["supervisor"]["pid"], signal.SIGKILL)
    shutil.rmtree(run.path)
    plain(source()).submit()
    assert not private_folder(run.id).exists()


def test_a_machine_that_shares_the_home_leaves_anothers_values_alone(tmp_path, monkeypatch):
    tie_to_run("far", tmp_path / "on a local disk")
    folder = make_private_folder("far")
    with monkeypatch.context() as patch:
        patch.setattr(os, "uname", lambda: os.uname_result(["Linux", "another", "", "", ""]))
        remove_abandoned_folders()
    assert folder.exists()
    remove_abandoned_folders()
    assert not folder.exists()


def test_a_copy_of_the_workspace_does_not_take_a_live_runs_values(source, vault, workspace, tmp_path):
    vault.set_secret("HF_TOKEN", "value")
    first = plain(source("import time; time.sleep(900)"), resources=Resources(cores=usable_cores())).submit()
    run = plain(source(KEEP_TOKEN), environment_variables=TOKEN).submit()
    until(lambda: run.get_details()["waitingFor"] and first.get_status() == "Running")
    assert "copied or moved" in failure(copy_live(workspace, tmp_path / "copy").get_run(run.id))
    first.cancel()
    assert kept_token(run) == "value"


def test_files_and_registered_environments_keep_the_name(source, workspace, tmp_path):
    plain(source(), environment_variables=TOKEN).script_run_config.save("job.yml")
    assert "TOKEN:\n    secret: HF_TOKEN" in (tmp_path / "job.yml").read_text()
    assert ScriptRunConfig.load("job.yml").run_config.environment_variables == TOKEN
    Environment("mine", environment_variables=TOKEN).register(workspace)
    assert Environment.get(workspace, "mine").environment_variables == TOKEN


def test_the_commands_keep_list_and_remove(vault, tmp_path):
    command("secret", "set", "HF_TOKEN", input="first\r\n")
    command("secret", "set", "key", input="line 1\nline 2\n")
    assert vault.get_secrets(["HF_TOKEN", "key"]) == {"HF_TOKEN": "first", "key": "line 1\nline 2\n"}
    assert Workspace(path=tmp_path / "another").get_default_keyvault().list_secrets() == []
    assert "Did you mean 'HF_TOKEN'?" in command("secret", "remove", "HF_TOKN", status=1).stderr
    command("secret", "remove", "key")
    assert json.loads(command("secret", "list", "--json").stdout) == [{"name": "HF_TOKEN"}]


@pytest.mark.parametrize("words", [["NAME", "hunter2"], ["NAME=hunter2"]])
def test_a_value_on_the_command_line_is_refused_and_not_repeated(vault, words):
    error = command("secret", "set", *words, input="", status=1).stderr
    assert "history" in error
    assert "hunter2" not in error


def test_a_typed_value_is_not_shown(vault):
    terminal, inside = pty.openpty()
    line = [sys.executable, "-m", "estimators", "secret", "set", "HF_TOKEN"]
    with subprocess.Popen(line, stdin=inside, stdout=inside, stderr=inside, start_new_session=True):
        shown = b""
        while b": " not in shown:
            shown += os.read(terminal, 1000)
        until(lambda: not termios.tcgetattr(inside)[3] & termios.ECHO)
        os.write(terminal, b"hunter2\n")
        while b"Kept" not in shown:
            shown += os.read(terminal, 1000)
    os.close(terminal)
    os.close(inside)
    assert b"hunter2" not in shown
    assert vault.get_secret("HF_TOKEN") == "hunter2"


def test_mistakes_are_named_without_the_value(source, vault):
    value = "hf_" + "Ab1" * 11
    mistakes = {
        "looks like a secret's value": lambda: Secret(value),
        "only be a value of environment_variables": lambda: plain(source(), script_params={"--token": Secret("A")}),
        "as text": lambda: plain(source(), environment_variables={"A": f"Bearer {Secret('A')}"}).plan(),
        "cannot hold 'B'": lambda: plain(source(), environment_variables={"A": value, "B": None}),
        "empty, too long or not text": lambda: vault.set_secret("A", value + "\0"),
    }
    for message, mistake in mistakes.items():
        with pytest.raises(ConfigurationError, match=message) as caught:
            mistake()
        assert value not in str(caught.value)


def test_a_token_in_plain_text_gets_a_warning_that_does_not_quote_it(source):
    with pytest.warns(EstimatorWarning, match="WANDB_API_KEY looks like a secret") as caught:
        plain(source(), environment_variables={"WANDB_API_KEY": "0123abcd"}).submit()
    assert "0123abcd" not in str(caught[0].message)


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("AWS_SECRET_ACCESS_KEY", "abc/def+ghi", True),
        ("PGPASSWORD", "hunter2", True),
        ("HUB", "hf_" + "Ab1" * 11, True),
        ("DATABASE_URL", "postgres://me:hunter2@db/data", True),
        ("DATABASE_URL", "postgres://db:5432/data", False),
        ("TOKENIZERS_PARALLELISM", "false", False),
        ("MAX_TOKENS", "2048", False),
        ("USE_AUTH_TOKEN", "true", False),
        ("MASK_TOKEN", "[MASK]", False),
        ("GOOGLE_APPLICATION_CREDENTIALS", "/keys/account.json", False),
        ("MODEL", "sk-learn-gradient-boosting-baseline", False),
    ],
)
def test_what_looks_like_a_token(name, text, expected):
    assert looks_secret(name, text) == expected
