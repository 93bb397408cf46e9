"""`estimators migrate`."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from estimators import LocalCompute
from estimators.legacy.azureml.migration import Migration
from tests.legacy_support import write_notebook
from tests.support import ROOT, command


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("from azureml.core import Run as R, Model  # é\n", "from estimators import Run as R, Model  # é\n"),
        ("x = 'é'; from azureml.core import (\n    Run,\n)\ny = 1", "x = 'é'; from estimators import Run\ny = 1"),
        ("import os, azureml.core\nazureml.core.Run.get(1)", "import os\nimport estimators\nestimators.Run.get(1)"),
        ("import azureml.core as aml\nf'{aml.VERSION}'", "import estimators\nf'{estimators.VERSION}'"),
        ("from azureml.core import runconfig\nrunconfig.Mpi()", "import estimators\nestimators.Mpi()"),
        ("from azureml.train.hyperdrive import *\nchoice(1)", "from estimators import choice\nchoice(1)"),
        (
            "if 1:\r\n\tfrom azureml.core.model import Model, InferenceConfig\r\n",
            "if 1:\r\n\tfrom estimators import Model\r\n\tfrom azureml.core.model import InferenceConfig\r\n",
        ),
        (
            "import azureml.core\nazureml.core.VERSION, azureml.core.Webservice",
            "import azureml.core\nimport estimators\nestimators.VERSION, azureml.core.Webservice",
        ),
        ("from azureml.core.runconfig import Dataset", None),
        ("from .azureml import x\n'from azureml.core import Run'\n# import azureml", None),
    ],
)
def test_imports_are_rewritten_and_nothing_else(old, new, workspace):
    Path("a.py").write_bytes(old.encode())
    assert [change.text for change in Migration(Path("a.py"), workspace).changes] == [new] * bool(new)


def test_the_report_names_what_is_lacking_and_what_is_expected(source, workspace):
    script = """
        from azureml.core import ComputeTarget, Dataset, Datastore, Model
        from azureml.pipeline.core import Pipeline
        from sklearn.externals import joblib
        name = "gpu"
        ComputeTarget(workspace=ws, name=name), ws.compute_targets["lab"], Datastore.get(ws, "blob")
        Dataset.get_by_name(ws, "my data"), ws.datasets.get("made"), table.register(ws, name="made")
        Model.deploy(ws), items.update(), Estimator(compute_target="local")
    """
    source(script, {"two.py": "import azureml\nprint 'a'", "bad.ipynb": "{", "env/pyvenv.cfg": "", "env/a.py": script})
    LocalCompute("lab").register(workspace)
    report = json.loads(command("migrate", "src", "--json").stdout)
    assert [(each["name"], each["feature"], each["where"]) for each in report["lacking"]] == [
        ("azureml.pipeline.core.Pipeline", "pipelines", "train.py, line 2"),
        ("Model.deploy", "deployment", "train.py, line 7"),
    ]
    assert [(each["kind"], each["name"], each["state"]) for each in report["expected"]] == [
        ("cluster", "gpu", "missing"),
        ("cluster", "lab", "in the workspace"),
        ("dataset", "made", "created by the project"),
        ("dataset", "my data", "missing"),
        ("datastore", "blob", "missing"),
    ]
    assert [each["name"] for each in report["shim_only"]] == ["sklearn.externals.joblib"]
    assert [each["where"] for each in report["unread"]] == ["bad.ipynb", "two.py"]
    assert [each["file"] for each in report["changes"]] == ["train.py"]
    assert "from azureml.core" in Path("src/train.py").read_text()
    assert "is no folder, script or notebook" in command("migrate", "nowhere", status=1).stderr


def test_the_report_counts_and_orders_lines_as_python_does(workspace):
    lines = ["import azureml.core", "Model.deploy(ws)", "\f", *[""] * 6, "Model.package(np.float)"]
    Path("a.py").write_text("\n".join(lines))
    migration = Migration(Path("a.py"), workspace)
    assert [each["where"] for each in migration.lacking] == ["a.py, line 2", "a.py, line 10"]
    assert [each["where"] for each in migration.shim_only] == ["a.py, line 10"]


def test_the_diff_is_what_write_does_and_files_keep_their_form():
    cells = ["!pip list \\\n  -v\nimport azureml.core", "%%writefile $d/a.py\nfrom azureml.core import Run"]
    cells += ["%%writefile a.txt\nfrom azureml.core import Run", "print('é', azureml.core.VERSION)"]
    write_notebook("one/n.ipynb", *cells)
    Path("one/a.py").write_bytes(b"# coding: latin-1\nfrom azureml.core import Run\nx = '\xe9'")
    Path("one/a.py").chmod(0o755)
    shutil.copytree("one", "two", ignore=shutil.ignore_patterns("a.py"))
    subprocess.run(["git", "apply"], input=command("migrate", "two").stdout, text=True, cwd="two", check=True)
    assert "Changed 2 files" in command("migrate", "one", "--write").stdout
    cells[0], cells[1] = cells[0].replace("azureml.core", "estimators"), cells[1].replace("azureml.core", "estimators")
    expected = write_notebook("expected.ipynb", *cells[:3], "print('é', estimators.VERSION)").read_text()
    assert Path("one/n.ipynb").read_text() == Path("two/n.ipynb").read_text() == expected
    assert Path("one/a.py").read_bytes() == b"# coding: latin-1\nfrom estimators import Run\nx = '\xe9'"
    assert Path("one/a.py").stat().st_mode & 0o777 == 0o755
    assert "would change 0 files" in command("migrate", "one").stdout


def test_the_moved_sample_runs_with_no_shim():
    shutil.copytree(ROOT / "samples/legacy", "project")
    command("migrate", "project", "--write")
    result = subprocess.run([sys.executable, "project/driver.py"], capture_output=True, text=True, check=False)
    assert "y = 3.00 x + 1.00" in result.stdout and "legacy name" not in result.stdout + result.stderr, result.stderr
