"""Two real users share a machine and a workspace. One's umask is 077, and the other's is 002."""

import json
import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest

from estimators import Chainer, Workspace
from estimators.runtime.system import usable_cores
from tests.secret_search import in_files, new_value
from tests.support import containers_of, finish, logs, missing_service, processes_of, until
from tests.users import User

pytestmark = pytest.mark.xdist_group("users")
HOLD = """
import os, time
from estimators import Run
Run.get_context().log("uid", os.getuid())
print("started")
while not os.path.exists("outputs/go"):
    time.sleep(0.02)
"""


@pytest.fixture(scope="module")
def accounts():
    if os.getuid() != 0 or not shutil.which("useradd"):
        missing_service("making users takes root and useradd")
    group = f"estimators-{os.urandom(3).hex()}"
    with ExitStack() as stack:
        # Not pytest's folder, which only its own user may enter.
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="estimators-users-")))
        folder.chmod(0o755)
        subprocess.run(["groupadd", "--system", group], check=True)
        stack.callback(subprocess.run, ["groupdel", group], check=True)
        users = []
        for name, umask in (("a", 0o077), ("b", 0o002)):
            users.append(User(f"{group}-{name}", group, folder, umask))
            stack.callback(users[-1].remove)
            users[-1].reach_the_package(folder)
        yield folder, group, users


@pytest.fixture
def machine(accounts):
    """A folder that stands for /var/tmp."""
    folder = Path(tempfile.mkdtemp(dir=accounts[0]))
    folder.chmod(0o1777)
    return folder


@pytest.fixture
def users(accounts, machine):
    """Each has a workspace that the other cannot enter."""
    for user in accounts[2]:
        user.variables |= {"ESTIMATORS_QUEUE": str(machine / "queue"), "ESTIMATORS_HOME": str(user.home / machine.name)}
    yield accounts[2]
    for user in accounts[2]:
        user.python(f"[r.cancel() for r in Workspace().get_runs() if r.get_details()['owner'] == {user.name!r}]")


@pytest.fixture
def team(accounts, machine, users):
    folder = machine / "team"
    subprocess.run(["install", "-d", "-m", "2770", "-g", accounts[1], folder], check=True)
    for user in users:
        user.variables["ESTIMATORS_HOME"] = str(folder)
    return folder


def submit(user, script=HOLD, parameters="", more=""):
    code = f"""
        import pathlib, tempfile
        source = pathlib.Path(tempfile.mkdtemp(dir="."))
        (source / "train.py").write_text({script!r})
        estimator = Estimator(source, entry_script="train.py", user_managed=True, {parameters})
        {more}
        print(estimator.submit("job").id)
    """
    run_id = user.python(code).stdout.strip()
    return Workspace(path=user.variables["ESTIMATORS_HOME"]).store.runs / run_id


def record(run):
    """Read directly, since a look through the library can have effects."""
    return json.loads((run / "run.json").read_text())


def started(run):
    log = run / "console/rank-0.log"
    until(lambda: (log.exists() and "started" in log.read_text()) or record(run)["status"] == "Failed")
    assert record(run)["status"] == "Running", record(run)["error"]
    return run


def release(run):
    (started(run) / "work/outputs/go").touch()
    until(lambda: record(run)["status"] in ("Completed", "Failed"))
    assert record(run)["error"] is None
    return run


def opened(run):
    return Workspace(path=run.parents[1]).get_run(run.name)


def kill_supervisor(run):
    os.kill(opened(run).get_details()["supervisor"]["pid"], signal.SIGKILL)
    until(lambda: "supervisor is gone" in str(opened(run).get_details()["warnings"]))


WHOLE_MACHINE = f"resources=Resources(cores={usable_cores()})"


def test_a_run_waits_for_another_users_in_another_workspace_and_says_so(users):
    alice, bob = users
    first = started(submit(alice, parameters=WHOLE_MACHINE))
    second = submit(bob)
    reason = until(lambda: record(second).get("waiting_for"))
    assert reason == f"1 core ({usable_cores()} of {usable_cores()} held by {alice.name}'s {first.name})"
    assert reason in bob.command("runs").stdout
    assert json.loads(bob.command("runs", "--json").stdout)[0]["waiting_for"] == reason
    release(first)
    release(second)


def test_a_share_lasts_as_long_as_the_job_and_no_longer(users):
    alice, bob = users
    first = started(submit(alice, parameters=WHOLE_MACHINE))
    kill_supervisor(first)
    second = submit(bob)
    assert first.name in until(lambda: record(second).get("waiting_for"))
    for process in processes_of(opened(first)):
        process.kill()
    release(second)
    assert record(first)["status"] == "Running", "only its owner ends the crashed run"


def test_one_users_bad_files_block_nobody(users, machine):
    alice, bob = users
    release(submit(alice))
    alice.python(f"""
        import json, os
        os.chdir({str(machine / "queue")!r})
        names = ("%020.6f+%d" % (number, number) for number in range(1, 99))
        claim = dict(run="/nowhere", state="held", cores=999, cards=[])
        texts = ["", "[]", "[" * 99999, json.dumps(dict(claim, cores="all")), json.dumps(dict(claim, cards=3))]
        for text in [*texts, json.dumps(claim), json.dumps(dict(claim, state="waiting"))]:
            with open(name := next(names), "w") as file:
                file.write(text)
            os.chmod(name, 0o644)
        open(next(names), "w").close()
        os.mkfifo(name := next(names))
        os.chmod(name, 0o666)
        os.mkdir(next(names))
        os.symlink("/dev/zero", next(names))
    """)
    release(submit(bob))
    (machine / "queue").chmod(0o700)
    assert "queues only with your others" in bob.command("rerun", submit(bob, "pass").name, "--wait").stderr


def test_in_a_groups_workspace_others_read_a_run_and_only_its_owner_acts_on_it(users, team):
    alice, bob = users
    run = started(submit(alice, HOLD + "open('outputs/model', 'w').write('weights'); os.chmod('outputs/model', 0o600)"))
    shown = json.loads(bob.command("show", run.name, "--json").stdout)
    assert (shown["status"], shown["owner"], shown["metrics"]) == ("Running", alice.name, {"uid": alice.uid})
    assert f"it is {alice.name}'s" in bob.command("cancel", run.name, status=1).stderr
    refused = bob.python(f"""
        import os, pathlib
        run = Workspace().get_run({run.name!r})
        acts = [run.fail, lambda: run.tag("a", "b"), lambda: run.upload_file("a", os.__file__)]
        for act in [*acts, (run.path / "cancel").touch, lambda: run.path.rename(run.path.with_name("mine"))]:
            try:
                act()
            except (WorkspaceError, PermissionError) as error:
                print(type(error).__name__)
    """)
    assert refused.stdout.split() == ["WorkspaceError"] * 3 + ["PermissionError"] * 2

    kill_supervisor(run)
    (run / "work/outputs/go").touch()
    until((run / "ranks/0.exit").exists)
    assert f"until {alice.name} looks" in bob.command("show", run.name).stdout
    assert (record(run)["status"], (run / "outputs").exists()) == ("Running", False)
    alice.command("logs", "--follow", run.name)
    bob.command("download", run.name, "outputs", "--output", "copy")
    assert (bob.home / "copy/outputs/model").read_text() == "weights"


def test_members_add_runs_models_and_outputs_and_collect_only_their_own_garbage(users, team):
    alice, bob = users
    script = """
import os, sys
from estimators import Run
open(sys.argv[2] + "/part", "w").close()
open("outputs/model", "w").write(str(os.getuid()))
Run.get_context().register_model("model", "outputs/model")
"""
    parameters = "script_params={'--to': OutputFileDatasetConfig()}"
    runs = []
    for user in users:
        runs.append(submit(user, script, parameters))
        user.python(f"Workspace().get_run({runs[-1].name!r}).wait_for_completion()")
    bob.command("rerun", runs[0].name, "--wait")
    alice.python(f"Workspace().get_run({runs[0].name!r}).tag('best', 'yes')")
    alice.python("with Experiment(Workspace(), 'notes').start_logging(snapshot_directory=None) as run: run.log('a', 1)")
    listing = bob.command("runs", "--json")
    assert [(each["status"], each["tags"], each["metrics"]) for each in json.loads(listing.stdout)] == [
        ("Completed", {}, {"a": 1}),
        *[("Completed", {}, {})] * 2,
        ("Completed", {"best": "yes"}, {}),
    ]
    tag_and_read = (
        "m = Model(Workspace(), 'model', version=1); m.add_tags({'a': 'b'}); print(open(m.download('m')).read())"
    )
    assert bob.python(tag_and_read).stdout.strip() == str(alice.uid)
    assert "Only its owner" in bob.python("Model(Workspace(), 'model', version=1).delete()", status=1).stderr

    for run in (team / "runs").iterdir():
        shutil.rmtree(run)
    bob.command("gc", "--yes")
    assert [path.owner() for path in (team / "objects").glob("??/*")] == [alice.name]
    alice.command("gc", "--yes")
    assert list((team / "objects").glob("??/*")) == []


def test_a_members_container_has_their_secret_and_the_others_see_its_metrics(docker, source, users, team):
    alice, bob = users
    # Root's environment is lent to the user, whose own cache would take a build.
    ours = Chainer(source(), entry_script="train.py", framework_version="7.0.0").submit()
    ran_in = finish(ours)["ranIn"]
    value = new_value()
    alice.allow_docker()
    alice.command("secret", "set", "TOKEN", input=value)
    script = f"""
import json, os
print("token", os.environ["TOKEN"], len(os.environ["TOKEN"]))
os.mkdir("result")
json.dump([dict(loss=0.5, iteration=1, elapsed_time=1.0)], open("result/log", "w"))
open("lost", "w").close()
{HOLD}"""
    more = (
        f"c = estimator.run_config; c.environment.python.interpreter_path = {ran_in['python']!r}; "
        f"c.docker.arguments = ['--volume={ran_in['prefix']}:{ran_in['prefix']}:ro']; "
        f"c.environment.docker.base_image = {docker!r}"
    )
    run = started(submit(alice, script, "environment_variables={'TOKEN': Secret('TOKEN')}, outputs=['result']", more))
    assert containers_of(opened(run))
    until(lambda: "loss" in opened(run).get_metrics())
    assert bob.command("secret", "list", "--json").stdout.strip() == "[]"
    asked = bob.python(f"Workspace().get_run({run.name!r}).get_secret('TOKEN')", status=1)
    assert "has no secret 'TOKEN'" in asked.stderr
    shown = json.loads(bob.command("show", release(run).name, "--json").stdout)
    assert (shown["metrics"]["uid"], shown["metrics"]["loss"], shown["unkeptFiles"]) == (alice.uid, 0.5, ["lost"])
    assert "result/log" in shown["files"]
    assert f"token *** {len(value)}" in logs(opened(run))
    assert in_files(value, team) == []
