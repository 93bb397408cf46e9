"""`estimators env lock`, `build` and `list`."""

import json
from pathlib import Path

import pytest

from estimators import Environment
from estimators.build.lock import Lock
from tests import environment_support as support
from tests.environment_support import locked, unique, wheel
from tests.support import ROOT, command

own_cache, server = support.own_cache, support.server
pytestmark = pytest.mark.usefixtures("own_cache")


def env(*arguments):
    return json.loads(command("env", *arguments, "--json").stdout)


def test_an_entry_and_a_run_configuration_have_the_same_lock():
    lock = env("lock", "chainer-7.0.0", "--output", "lock.json")
    assert lock["key"] == Lock.load("lock.json").key == env("lock", ROOT / "run_configs/chainer_mpi.yml")["key"]
    assert ["chainer", "7.0.0", "pip"] in map(str.split, command("env", "lock", "chainer-7.0.0").stdout.splitlines())


def test_refresh_solves_again_for_later_submissions(source, server):
    name = unique("moving")
    Path("REQUIREMENTS.TXT").write_text(f"-i {server.url}/simple\n{name}")
    wheel(server.folder / "simple" / name, name, "1.0")
    first = env("lock", "REQUIREMENTS.TXT")
    wheel(server.folder / "simple" / name, name, "2.0")
    assert env("lock", "REQUIREMENTS.TXT") == first
    assert [package["version"] for package in env("lock", "REQUIREMENTS.TXT", "--refresh")["pip"]] == ["2.0"]
    assert locked(source(), pip_requirements_file="../REQUIREMENTS.TXT").versions()[name] == "2.0"


def test_a_lock_for_another_platform_has_that_ones_files():
    Path("conda.yml").write_text("dependencies: [python=3.12, {pip: [markupsafe, \"six ; sys_platform == 'linux'\"]}]")
    lock = env("lock", "conda.yml", "--platform", "osx-arm64")
    assert {file["subdir"] for file in lock["conda"]} == {"osx-arm64", "noarch"}
    (package,) = lock["pip"]
    assert all("macosx" in name for name in package["files"])


def test_what_is_built_and_registered_is_listed(workspace):
    Environment("my env").register(workspace)
    prefix = env("build", "my env:1")["prefix"]
    assert Path(prefix, "bin/python").exists()
    assert prefix in [item["name"] for item in env("list", "python-3.8")]
    assert ("registered", "my env:1") in [(item["kind"], item["name"]) for item in env("list")]


def test_an_empty_list_for_one_environment_does_not_say_that_the_cache_is_empty():
    Path("my needs.txt").write_text(unique("unbuilt"))
    expected = "Nothing is built for my needs.txt. `estimators env build 'my needs.txt'` builds it.\n"
    assert command("env", "list", "my needs.txt").stdout == expected


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["lock", "chainer-7.0"], "Did you mean 'chainer-7.0.0'"),
        (["lock", "python-3.8", "--platform", "win-64"], "--platform cannot be 'win-64'"),
        (["build", "python-3.8", "--push"], "--push needs a name"),
        (["build", "python-3.8", "--image", "a b"], "The image's name cannot be"),
        (["export", "managed.yml"], "is user-managed"),
    ],
)
def test_bad_input_gets_a_message(arguments, message):
    Path("managed.yml").write_text("environment: {python: {userManagedDependencies: true}}")
    said = command("env", *arguments, status=1).stderr
    assert message in said and "Traceback" not in said
