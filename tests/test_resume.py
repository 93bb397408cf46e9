"""`resume_from` reaches the script as `--resume-from FOLDER`."""

import io
from pathlib import Path

import pytest

from estimators import ConfigurationError, DataPath, Estimator, Experiment, ScriptRunConfig
from tests.support import command, finish, logs, plain

COUNT = """
    import argparse, os
    parser = argparse.ArgumentParser()
    parser.add_argument("--resume-from")
    parser.add_argument("--fail", action="store_true")
    args = parser.parse_args()
    epoch = int(open(os.path.join(args.resume_from, "epoch")).read()) if args.resume_from else 0
    open("outputs/epoch", "w").write(str(epoch + 1))
    print("writable", args.resume_from and os.access(args.resume_from, os.W_OK))
    raise SystemExit(args.fail)
"""


def epoch(run, status="Completed"):
    finish(run, status)
    return int((run.path / "outputs/epoch").read_text())


@pytest.fixture
def checkpoint(tmp_path):
    (tmp_path / "my run é").mkdir()
    (tmp_path / "my run é/epoch").write_text("10")
    return tmp_path / "my run é"


def test_from_a_failed_run_in_docker_which_stays_untouched(source, docker):
    first = plain(source(COUNT), script_params={"--fail": ""}).submit()
    assert epoch(first, "Failed") == 1
    second = Estimator(source(COUNT), entry_script="train.py", resume_from=first).submit()
    assert epoch(second) == 2
    assert "writable False" in logs(second)
    assert second.get_details()["runDefinition"]["arguments"] == ["--resume-from", str(first.path / "outputs")]


@pytest.mark.parametrize("form", ["text", "path", "data path", "reference", "interactive run"])
def test_each_form(source, workspace, checkpoint, form):
    store = workspace.get_default_datastore()
    store.upload(checkpoint, "saved")
    with Experiment(workspace, "e").start_logging(snapshot_directory=None) as run:
        run.upload_file("outputs/epoch", io.StringIO("10"))
    given = {
        "text": "my run é",
        "path": checkpoint,
        "data path": DataPath(store, "saved"),
        "reference": store.path("saved"),
        "interactive run": run._get_outputs_datapath(),
    }
    parameters = {}
    assert epoch(plain(source(COUNT), script_params=parameters, resume_from=given[form]).submit()) == 11
    assert parameters == {}


def test_a_saved_configuration_and_a_command(source, checkpoint):
    first = plain(source(COUNT), resume_from=checkpoint).submit()
    assert epoch(first) == 11
    config = plain(source(COUNT)).script_run_config
    config.run_config.script, config.run_config.command = None, "python train.py"
    config.run_config.resume_from = first
    config.save("job.yml")
    assert f"run: {first.id}" in Path("job.yml").read_text()
    assert "--resume-from" in command("plan", "job.yml").stdout
    assert epoch(ScriptRunConfig.load("job.yml").submit()) == 12


def test_what_cannot_be_resumed_is_refused_before_a_run_exists(source, workspace, checkpoint):
    def refused(words, **parameters):
        with pytest.raises(ConfigurationError, match=words):
            plain(source(COUNT), **parameters).submit()

    refused("resume_from cannot be 3", resume_from=3)
    refused("holds no file", resume_from="none")
    refused("holds no file", resume_from=workspace.get_default_datastore().path("none"))
    refused("cannot go with a --resume-from", resume_from=checkpoint, script_params={"--resume-from": "x"})
    with Experiment(workspace, "e").start_logging(snapshot_directory=None) as run:
        refused("is still Running", resume_from=run)
    refused("kept no file in outputs/", resume_from=run)
    assert len(workspace.list_runs()) == 1
