"""Conda and requirements files parse to what they say. Nothing is installed."""

import json
import shutil
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from estimators import CondaDependencies, ConfigurationError, Environment, RunConfiguration
from estimators.config.packages import pip_package
from estimators.config.requirements import Requirements
from estimators.store.credentials import authorization, redact, restore

HASH = "ab" * 32


def read(text, **files):
    for name, content in {"requirements": text, **files}.items():
        Path(f"{name}.txt").write_bytes(content if isinstance(content, bytes) else content.encode())
    found = Requirements()
    found.add_file(Path("requirements.txt").absolute(), "the file")
    return found


@pytest.mark.parametrize(
    ("text", "packages", "options"),
    [
        ("# note\n\n  six  # why\r\nnumpy\\\n==1.16", ["six", "numpy==1.16"], []),
        ("six\n\ufeffnumpy\nsix", ["six", "numpy"], []),
        ("six\nnumpy\n".encode("utf-16"), ["six", "numpy"], []),
        ("a[x, y] >= 1 ; os_name == 'posix'", ["a[x, y] >= 1 ; os_name == 'posix'"], []),
        (f"a==1 \\\n  --hash sha256:{HASH.upper()}  # via b", [f"a==1 --hash=sha256:{HASH}"], []),
        (
            "-ihttps://a/s --extra-index=https://b/s --pre",
            [],
            ["--index-url https://a/s", "--extra-index-url https://b/s", "--pre"],
        ),
        ("-e git+https://a/b.git@v1#egg=b", ["git+https://a/b.git@v1#egg=b"], []),
        ("b @ https://a/b.zip; os_name == 'posix'", ["b @ https://a/b.zip ; os_name == 'posix'"], []),
        ("six==${PIN}\n-i https://me:${PIN}@a/s", ["six==1.16"], ["--index-url 'https://me:${PIN}@a/s'"]),
    ],
)
def test_lines_mean_what_they_mean_to_pip(text, packages, options, monkeypatch):
    monkeypatch.setenv("PIN", "1.16")
    found = read(text)
    assert (found.packages, found.options) == (packages, options)


def test_a_constraints_file_gives_its_options_and_no_packages(tmp_path):
    found = read("-c limits.txt\na", limits="--pre\nb<2\n-r more.txt", more="c")
    assert (found.packages, found.constraints) == (["c", "a"], ["b<2"])
    assert found.options == ["--pre", f"--constraint {tmp_path}/limits.txt"]


@pytest.mark.parametrize(
    "written", ["./w/a-1-py3-none-any.whl", "w\\a-1-py3-none-any.whl", "file:w/a-1-py3-none-any.whl"]
)
def test_paths_become_absolute(written, tmp_path):
    (tmp_path / "w").mkdir()
    (tmp_path / "w/a-1-py3-none-any.whl").touch()
    (line,) = read(f"{written}[x]; os_name == 'posix'").packages
    assert line == f"{tmp_path}/w/a-1-py3-none-any.whl[x] ; os_name == 'posix'"
    assert pip_package(line)[1:] == ("a", "", "os_name == 'posix'")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("six\nnumpy=1.16", "line 2: 'numpy=1.16' is not a pip requirement.\nHint: pip pins with '=='"),
        ("-r requirements.txt", "includes itself"),
        ("-c absent.txt", "'absent.txt' does not exist"),
        ("./absent", "'./absent' does not exist"),
        ("--no-deps", "'--no-deps' is not supported"),
        ("--no", "'--no' is not supported"),
        ("--index-url", "has no value"),
        ("six --install-option=x", "Only --hash may follow"),
        ("six==1 --hash=md5:00", "is not a SHA-256 hash"),
        ("https://a/b.zip ; python 3", "is not a marker"),
    ],
)
def test_a_bad_line_is_named(text, message):
    with pytest.raises(ConfigurationError, match=message):
        read(text)


def test_a_no_break_space_in_a_conda_file_is_named(tmp_path):
    (tmp_path / "conda.yml").write_text("# fine\xa0here\nname:\xa0mine\ndependencies: [six]\n", encoding="utf-8")
    with pytest.raises(ConfigurationError, match="line 2 has a no-break space"):
        CondaDependencies("conda.yml")


@pytest.mark.parametrize("url", ["https://me:p@ss@host/a", "https://token@host/a", "https://host/t/se-cret/a"])
def test_a_login_is_removed_and_restored(url):
    assert redact(url) == "https://host/a"
    assert restore("https://host/a/file https://other/a", [url]) == f"{url}/file https://other/a"


def test_each_path_of_a_server_keeps_its_own_login():
    logins = ["https://one:1@host/first/simple", "https://two:2@host/second/simple"]
    assert restore("https://host/first/x https://host/second/x", logins) == (
        "https://one:1@host/first/x https://two:2@host/second/x"
    )
    assert authorization("https://a:b%40c@host/") == "Basic YTpiQGM="


def assert_says(dependencies, document):
    """Compared with what a plain YAML reader sees."""
    listed = document["dependencies"]
    pip = [line for item in listed if isinstance(item, dict) for line in item["pip"]]
    assert dependencies.conda_packages == [item for item in listed if isinstance(item, str)]
    assert dependencies.pip_packages == [line for line in pip if not line.startswith("-")]
    assert dependencies.pip_options == [line for line in pip if line.startswith("-")]
    assert dependencies.conda_channels == document.get("channels", [])


def load(path):
    return YAML(typ="safe").load(path.read_text(encoding="utf-8"))


def test_real_conda_files(shared, tmp_path):
    files = [*shared.glob("files/conda/*"), *shared.glob("azureml/formats/**/conda*.yml")]
    assert len(files) > 15
    for file in files:
        copy = tmp_path / "conda.yml"
        copy.write_bytes(file.read_bytes().replace(b"<package-index>", b"https://index.invalid"))
        assert_says(Environment.from_conda_specification("real", copy).python.conda_dependencies, load(copy))


def test_real_requirements_files(shared):
    files = list(shared.glob("files/requirements/*"))
    assert files
    for file in files:
        assert (
            Environment.from_pip_requirements("real", file).python.conda_dependencies.pip_packages
            == file.read_text().split()
        )


def test_real_environment_folders(shared, tmp_path):
    for file in shared.glob("files/environment/*"):
        shutil.copy(file, tmp_path / file.name.partition(".")[2])
    for folder in (tmp_path, shared / "azureml/formats/environment"):
        environment, said = (
            Environment.load_from_directory(folder),
            json.loads((folder / "azureml_environment.json").read_text()),
        )
        assert (environment.name, environment.environment_variables) == (said["name"], said["environmentVariables"])
        assert (environment.docker.enabled, environment.docker.base_image) == (
            said["docker"]["enabled"],
            said["docker"]["baseImage"],
        )
        assert_says(environment.python.conda_dependencies, load(folder / "conda_dependencies.yml"))


def test_real_run_configurations(shared, tmp_path):
    (tmp_path / ".azureml").mkdir()
    shutil.copy(shared / "files/conda/imagenet-crlf.yml", tmp_path / ".azureml/conda_dependencies.yml")
    files = [Path(shutil.copy(file, tmp_path / ".azureml")) for file in shared.glob("files/runconfig/*")]
    files += shared.glob("azureml/formats/*/.azureml/*.runconfig")
    assert len(files) > 4
    for file in files:
        loaded, said, project = RunConfiguration.load(file), load(file), file.parents[1]
        assert (loaded.script, loaded.target) == (said["script"], said["target"])
        environment = (
            load(project / said["environment"]) if isinstance(said["environment"], str) else said["environment"]
        )
        assert loaded.environment.docker.base_image == environment["docker"]["baseImage"]
        assert loaded.environment.docker.enabled == environment["docker"]["enabled"]
        python = environment["python"]
        listed = python.get("condaDependencies") or load(project / python["condaDependenciesFile"])
        assert_says(loaded.environment.python.conda_dependencies, listed)


@pytest.mark.parametrize(
    ("url", "redacted"),
    [
        ("http://me:LEAK/F@host/simple", "http://host/simple"),
        ("git+ssh://me:LEAK@host/x.git@main", "git+ssh://me@host/x.git@main"),
        ("git+ssh://git@host/x.git@main", "git+ssh://git@host/x.git@main"),
        ("git+https://host:8443/x.git@main", "git+https://host:8443/x.git@main"),
        ("https://host/x.whl?token=${TOKEN}", "https://host/x.whl?token=${TOKEN}"),
    ],
)
def test_odd_passwords_are_removed_and_nothing_else(url, redacted):
    assert redact(url) == redacted
