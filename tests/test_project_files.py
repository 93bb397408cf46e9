"""What a pyproject.toml and its uv.lock make of a job's packages. Nothing is installed."""

import pytest

from estimators import Chainer, ConfigurationError, Environment, Estimator, PyTorch, ScriptRunConfig
from estimators.config.packages import COMPILER
from estimators.job import OwnPackage
from estimators.runs.details import environment_of
from estimators.runs.snapshot import MANY_FILES, restore_snapshot
from tests.environment_support import PASSWORD, leaks, wheel
from tests.project_support import PROJECT, planned, pyproject, repository, uv_lock

LATEST = {"framework_version": "latest"}
CHOICES = """
    [project.optional-dependencies]
    Fast_IO = ["quick>=2"]
    all = ["mine[fast-io]", "plot ; python_version < '3.9'"]
    [dependency-groups]
    lint = ["linter"]
    dev = ["tester", {include-group = "lint"}]
"""


def project(source, *dependencies, files=None, **fields):
    return source(files={"pyproject.toml": pyproject(*dependencies, **fields), **(files or {})})


@pytest.mark.parametrize(
    ("chosen", "added"),
    [
        ({}, []),
        ({"extras": ["fast.io"]}, ["quick>=2"]),
        ({"extras": ["all"]}, ["quick>=2", 'plot ; python_version < "3.9"']),
        ({"dependency_groups": ["dev"]}, ["tester", "linter"]),
    ],
)
def test_extras_and_groups_are_installed_only_on_request(source, chosen, added):
    assert planned(project(source, "base[x]", more=CHOICES), **chosen).job.packages.pip == ["base[x]", *added]


def test_a_project_is_read_only_when_it_is_named(source):
    job = Estimator(project(source, "base"), entry_script="train.py").plan().job
    assert (job.packages.pip, job.own_packages) == ([], [])
    (warning,) = Estimator(project(source, "base"), entry_module="train").plan().warnings
    assert "give pip_requirements_file='pyproject.toml'" in warning


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_project_saved_on_windows(source, encoding):
    folder = source()
    (folder / "pyproject.toml").write_bytes(pyproject("base").replace("\n", "\r\n").encode(encoding))
    assert planned(folder).job.packages.pip == ["base"]


def test_an_environment_and_a_saved_job_keep_the_project(source, workspace, tmp_path):
    folder = project(source, "base", more=CHOICES, files={"mine/go.py": ""})
    environment = Environment.from_pip_requirements("mine", folder / "pyproject.toml")
    environment.python.extras = ["fast-io"]
    environment.register(workspace)
    ScriptRunConfig(folder, module="mine.go", environment=Environment.get(workspace, "mine")).save(tmp_path / "job.yml")
    job = ScriptRunConfig.load(tmp_path / "job.yml").plan().job
    assert (job.packages.pip, job.roles[0].arguments) == (["base", "quick>=2"], ["mine.go"])


@pytest.mark.parametrize(
    ("file", "settings", "roots"),
    [
        ("mine/__init__.py", "", ["."]),
        ("src/mine/__init__.py", "", ["src"]),
        ("src/space/inner/a.py", "", ["src"]),
        ("src/__init__.py", "", ["."]),
        ("lib/mine/a.py", '[tool.setuptools]\npackage-dir = {"" = "lib"}', ["lib"]),
        ("lib/mine/a.py", '[tool.setuptools]\npackage-dir = {"mine" = "lib/mine"}', ["lib"]),
        ("lib/mine/a.py", '[tool.setuptools.packages.find]\nwhere = ["lib"]', ["lib"]),
        ("lib/mine/a.py", '[tool.hatch.build.targets.wheel]\npackages = ["lib/mine"]', ["lib"]),
        ("lib/mine/a.py", '[tool.uv.build-backend]\nmodule-root = "lib"', ["lib"]),
        ("lib/mine/a.py", '[tool.poetry]\npackages = [{include = "mine", from = "lib"}]', ["lib"]),
    ],
)
def test_where_the_own_package_is(source, file, settings, roots):
    assert planned(project(source, files={file: ""}, more=settings)).job.own_packages == [
        OwnPackage("mine", roots, "1.2")
    ]


def test_a_version_and_dependencies_from_other_files(source):
    text = """
        [project]
        name = "mine"
        dynamic = ["version", "dependencies"]
        [tool.setuptools.dynamic]
        version = {attr = "mine.about.__version__"}
        dependencies = {file = ["needs.txt"]}
    """
    job = planned(
        source(files={"pyproject.toml": text, "needs.txt": "base", "mine/about.py": "__version__ = '3.1'"})
    ).job
    assert (job.packages.pip, job.own_packages[0].version) == (["base"], "3.1")


@pytest.mark.parametrize("settings", ['[build-system]\nbuild-backend = "maturin"', "[tool.hatch.build.hooks.vcs]"])
def test_a_project_that_needs_a_build_is_installed_and_says_so(source, settings):
    folder = project(source, "base", more=settings)
    plan = planned(folder)
    assert (plan.job.packages.pip, plan.job.own_packages) == ([f"mine @ {folder.as_uri()}"], [])
    assert "a copy is installed, again after each edit" in plan.warnings[0]


def test_an_editable_line_installs_a_copy_unless_the_project_is_named(source):
    folder = project(source, "base", more=CHOICES, files={"requirements.txt": "-e .[fast-io]\nother"})
    plan = planned(folder, pip_requirements_file="requirements.txt")
    assert (plan.job.packages.pip, plan.job.own_packages, plan.warnings) == ([f"{folder}[fast-io]", "other"], [], [])
    job = planned(folder, pip_packages=["-e .[fast-io]", "other"]).job
    assert (job.packages.pip, job.own_packages[0].name) == (["other", "base", "quick>=2"], "mine")


@pytest.mark.parametrize(
    ("estimator", "required", "files", "python"),
    [
        (Estimator, ">=3.8", {}, "python=3.12"),
        (Estimator, ">=3.8", {".python-version": "# ours\n3.10.4\r\n"}, "python=3.10"),
        (Estimator, "<3.12", {}, "python=3.11"),
        (PyTorch, ">=3.9", {".python-version": "3.10"}, "python=3.12"),
        (PyTorch, ">=3.13", {}, "python=3.13"),
    ],
)
def test_the_python_is_one_that_the_project_accepts(source, estimator, required, files, python):
    plan = planned(project(source, python=required, files=files), estimator, **LATEST if estimator is PyTorch else {})
    assert [text for text in plan.job.packages.conda if text.startswith("python")] == [python]


def test_the_entrys_framework_serves_if_it_fits_and_gives_way_if_not(source):
    packages = planned(project(source, "torch>=2.4", python=">=3.12"), PyTorch, **LATEST).job.packages
    assert (len(packages.conda), packages.pip) == (3, ["tensorboard"])
    plan = planned(project(source, "torch==2.9.0", python=">=3.12"), PyTorch, **LATEST)
    assert (plan.job.packages.conda, plan.job.packages.pip) == (["python=3.12"], ["tensorboard", "torch==2.9.0"])
    assert "torch==2.9.0 takes the place of the entry's pytorch" in plan.warnings[0]


def test_the_users_pin_beats_the_projects(source):
    packages = planned(project(source, "one<2", "two<2"), pip_packages=["one==3", "two"]).job.packages
    assert packages.pip == ["one==3", "two", "two<2"]


@pytest.mark.parametrize(
    ("script", "version", "expected"),
    [
        ("model = torch.compile(model)", "latest", True),
        ("model.compile(mode='default')", "latest", True),
        ("re.compile(pattern)", "latest", False),
        ("getattr(torch, 'compile', None) and torch.compile(model)", "1.6", False),
    ],
)
def test_only_a_job_that_compiles_gets_a_compiler(source, script, version, expected):
    plan = PyTorch(source(files={"lib/model.py": script}), entry_script="train.py", framework_version=version).plan()
    assert (COMPILER in plan.job.packages.conda) == expected


LOCAL_INDEX = '[tool.uv]\nno-index = true\nfind-links = ["wheels"]\n'


def test_a_lock_gives_each_conflicting_extra_its_own_versions(source):
    choices = 'conflicts = [[{extra = "old"}, {extra = "new"}]]\n[project.optional-dependencies]\n'
    folder = project(source, python=">=3.8", more=f'{LOCAL_INDEX}{choices}old = ["tiny<2"]\nnew = ["tiny>=2"]')
    for version in ("1.0", "2.0"):
        wheel(folder / "wheels", "tiny", version)
    uv_lock(folder)
    before = sorted(folder.rglob("*"))
    for extra, pin in (("old", "tiny==1.0"), ("new", "tiny==2.0")):
        (found,) = planned(folder, extras=[extra], pip_requirements_file="uv.lock").job.packages.pins
        assert found.partition(" --hash")[0] == pin
    with pytest.raises(ConfigurationError, match="incompatible"):
        planned(folder, extras=["old", "new"])
    assert sorted(folder.rglob("*")) == before


def test_a_runs_environment_has_its_pins_and_its_own_package(source, workspace):
    folder = project(source, "outer", python=">=3.8", more=LOCAL_INDEX, files={"src/mine/__init__.py": ""})
    wheel(folder / "wheels", "outer", requires=["inner ; sys_platform != 'win32'"])
    wheel(folder / "wheels", "inner")
    uv_lock(folder)
    job = planned(folder).job
    assert len(job.packages.pins) == 2
    (folder / "uv.lock").unlink()
    environment_of(job, "kept", str(folder)).register(workspace)
    kept = Environment.get(workspace, "kept")

    again = ScriptRunConfig(folder, script="train.py", environment=kept).plan().job
    assert again.packages == job.packages._replace(pip_options=[f"--find-links {folder}/wheels", "--no-index"])
    assert again.own_packages == job.own_packages
    elsewhere = ScriptRunConfig(source(name="other"), script="train.py", environment=kept).plan().job
    assert (elsewhere.packages.pins, elsewhere.packages.pip[-1]) == (job.packages.pins, f"mine @ {folder.as_uri()}")
    (folder / "pyproject.toml").unlink()
    with pytest.warns(UserWarning, match="lacks the package mine"):
        environment_of(job, "kept", str(folder))


def test_a_stale_lock_is_refused(source, tmp_path):
    head = repository(tmp_path / "repository", "cloned")
    url = f"git+{(tmp_path / 'repository').as_uri()}"
    fields = {"python": ">=3.8", "more": LOCAL_INDEX}
    folder = project(source, "tiny", f"cloned @ {url}@main", "gone ; python_version < '3'", **fields)
    wheel(folder / "wheels", "tiny")
    uv_lock(folder)
    assert f"cloned @ {url}@{head}" in planned(folder).job.packages.pip
    for changed in ("tiny>=2", "added", f"cloned @ {url}@other"):
        with pytest.raises(ConfigurationError, match=r"uv\.lock is out of date(.|\n)*Run `uv lock`"):
            planned(project(source, changed, **fields))


def test_a_password_in_the_project_is_warned_of_and_not_shown(source):
    plan = planned(project(source, f"tool @ git+https://me:{PASSWORD}@127.0.0.1/tool"))
    assert "has a password in a URL" in plan.warnings[0]
    assert PASSWORD not in f"{plan} {plan.to_dict()}"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_password_in_the_project_is_used_and_is_not_in_the_snapshot(source, workspace, tmp_path, encoding):
    links = 'urls = {home="https://example.com",mail="me@example.com"}'
    text = pyproject(f"tool @ git+https://me:{PASSWORD}@127.0.0.1/tool", more=links)
    folder = source(files={f"{number}.txt": "" for number in range(MANY_FILES)})
    (folder / "pyproject.toml").write_text(text, encoding=encoding)
    configuration = Estimator(folder, entry_script="train.py", **PROJECT).script_run_config
    _, submission, _ = configuration._submission()
    assert PASSWORD in submission.job.packages.pip[0]
    restore_snapshot(submission.snapshot(), workspace.store, tmp_path / "restored")
    assert (tmp_path / "restored/pyproject.toml").read_text() == text.replace(f"me:{PASSWORD}@", "")
    assert leaks(workspace.path) == []


@pytest.mark.parametrize(
    ("text", "parameters", "message"),
    [
        ("[project\n", {}, r"not valid TOML.*line 1"),
        ("", {}, r"has no \[project\] table"),
        ('[project]\nname = "a"\ndependencies = "numpy"', {}, "project.dependencies must be a list"),
        ("[project]\ndependencies = []", {}, "project.name is missing"),
        (pyproject("numpy=1.2"), {}, "'numpy=1.2' is not a requirement"),
        (pyproject(python="3.12"), {}, "requires-python is not a range"),
        (pyproject(python=">=3.12"), {"conda_packages": ["python=3.9"]}, "requires Python >=3.12"),
        (pyproject(python=">=3.12"), {"estimator": Chainer}, "framework_version='latest'"),
        (pyproject(more=CHOICES), {"extras": ["fastio"]}, "has no 'fastio'(.|\n)*Fast_IO"),
        (pyproject(more=CHOICES), {"dependency_groups": ["test"]}, "dependency-groups has no 'test'"),
        (pyproject(more='[dependency-groups]\na = [{include-group = "a"}]'), {"dependency_groups": ["a"]}, "itself"),
        (pyproject("x", more='[tool.uv.sources]\nx = {index = "no"}'), {}, "no index of the project"),
        (pyproject("x", more="[tool.uv.sources]\nx = {workspace = true}"), {}, "no member of the workspace"),
        (pyproject("x", more='[tool.uv.sources]\nx = {path = "no"}'), {}, "does not exist"),
        (pyproject(more='[project.scripts]\n"../x" = "a:b"'), {}, "is not a command"),
        (pyproject(), {"pip_requirements_file": "uv.lock"}, r"uv\.lock does not exist"),
        (pyproject(), {"pip_requirements_file": None, "extras": ["a"]}, "extras needs a project"),
        (pyproject(), {"entry_module": "mine/go.py"}, "not a module's name"),
        (pyproject(), {"entry_module": "mine.goo"}, "not in the package mine(.|\n)*mine.go"),
        (pyproject(), {"entry_module": "mine"}, "has no __main__.py"),
        (pyproject(), {"entry_module": "mine.go", "entry_script": "train.py"}, "cannot go with entry_script"),
        (pyproject(), {"entry_script": "-m mine.go"}, "give entry_module='mine.go'"),
    ],
)
def test_bad_input_names_its_cause(source, text, parameters, message):
    folder = source(files={"pyproject.toml": text, "src/mine/__init__.py": "", "src/mine/go.py": ""})
    with pytest.raises(ConfigurationError, match=message):
        planned(folder, **parameters)
