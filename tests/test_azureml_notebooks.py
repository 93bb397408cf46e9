"""Notebooks as drivers, as entry scripts and in Jupyter."""

import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from estimators import Estimator
from tests.environment_support import wheel
from tests.legacy_support import PRELUDE, write_notebook
from tests.support import ROOT, command, failure, finish, logs, plain, two_ranks, until


def test_a_notebook_runs_in_its_folder_with_its_magics():
    write_notebook(
        "project/n.ipynb",
        "%matplotlib inline\nimport os, sys\nfolder = 'made'\nos.mkdir(folder)",
        "%%writefile $folder/a.py\nfrom azureml.core import Run\nprint(type(Run.get_context()).__name__)",
        "lines = !python {folder}/a.py\nprint(lines[-1], sys.argv[1:])\n!seq 500 > long; more long; read answer",
        "%%time\nimport matplotlib.pyplot as plt\nplt.plot([1]); plt.show()",
        "sys.exit(3)",
        "print('too far')",
    )
    output = command("legacy", "project/n.ipynb", "--x", status=3).stdout
    assert "_OfflineRun ['--x']" in output and "Wall time" in output and "too far" not in output


def test_a_failing_cell_is_named_and_can_be_skipped_or_passed():
    write_notebook("n.ipynb", "print('a')", "def f():\n    1 / 0\nf()", "print('b')", "%nonsense")
    result = command("legacy", "n.ipynb", status=1)
    assert result.stdout == "a\n" and "1 / 0" in result.stderr and "Cell 2 of n.ipynb failed" in result.stderr
    assert command("legacy", "--skip-cells", "2,4-", "n.ipynb").stdout == "a\nb\n"
    assert "The cells that failed: 2, 4." in command("legacy", "--keep-going", "n.ipynb", status=1).stderr


def test_a_backwards_range_of_cells_is_warned_about():
    write_notebook("n.ipynb", "print('a')", "print('b')", "print('c')")
    result = command("legacy", "--skip-cells", "2-1,3-3", "n.ipynb")
    assert result.stdout == "a\nb\n" and result.stderr.count("Warning") == 1
    assert "--skip-cells 2-1 runs backwards, and skips nothing. Write 1-2." in result.stderr


@pytest.mark.parametrize("text", ["", "[]", '{"cells": [1]}', "<<<<<<< HEAD"])
def test_a_damaged_notebook_is_refused(text):
    Path("n.ipynb").write_text(text)
    assert "n.ipynb is not a notebook" in command("legacy", "n.ipynb", status=1).stderr


def test_an_exported_script_keeps_its_magics():
    text = "x = 2\nget_ipython().run_line_magic('env', 'A=1')\n# In[2]:\n!echo $A {x}\n%%writefile b.txt\nb\n# %%\n"
    Path("d.py").write_text(text + "print(open('b.txt').read(), __file__[-4:])")
    assert command("legacy", "d.py").stdout.endswith("b\n d.py\n")


def test_a_notebook_never_installs_the_real_sdk(monkeypatch):
    for name in ("azureml-core", "azureml-sdk", "azureml-widgets", "first", "two", "three", "four"):
        wheel("wheels", name)
    wheel("wheels", "needy", requires=["azureml-core"])
    Path("inner").mkdir()
    Path("inner/a.txt").write_text("azureml-sdk[notebooks]>=1  # all of it\n-r b.txt\n")
    Path("inner/b.txt").write_text("\ufeffAzureML_Widgets\r\nthree\r\n", encoding="utf-8")
    for name, value in {"NO_INDEX": "1", "FIND_LINKS": Path("wheels").absolute(), "TARGET": "site"}.items():
        monkeypatch.setenv(f"PIP_{name}", str(value))
    venv.create("env")
    (next(Path("env").glob("lib/*/site-packages")) / "outer.pth").write_text(f"{ROOT}\n{sysconfig.get_path('purelib')}")
    write_notebook(
        "n.ipynb",
        "import sys\nname = 'azureml-sdk'\n!{sys.executable} -m pip install -q -U $name[automl] first",
        '%pip install "azureml-core>=1" two wheels/azureml_widgets-1.0-py3-none-any.whl',
        "%pip install -r inner/a.txt",
        "%%bash\npython -m pip install azureml-core && python -m pip install four \\\n azureml-widgets",
        "!python -m pip install needy",
    )
    result = subprocess.run(["env/bin/python", "-m", "estimators", "legacy", "n.ipynb"], capture_output=True, text=True)
    assert result.returncode == 0 and "Not installed, since estimators stands in for it" in result.stderr
    assert {path.stem for path in Path("site").glob("*.py")} == {"first", "two", "three", "four"}, result.stdout


def test_a_notebook_is_an_entry_script_with_parameters(source):
    scrap = "{'application/scrapbook.scrap.json+json': {'name': 'glued', 'data': [1, 2]}}"
    write_notebook(
        source(files={"beside.py": ""}) / "n.ipynb",
        "batch_size, name, fast = 1, '', False",
        "import beside\nfrom azureml.core import Run\nRun.get_context().log('got', [batch_size, name, fast])",
        f"!echo shell\ndisplay({scrap}, raw=True)",
        parameters=0,
    )
    arguments = {"--batch-size": 8, "--fast": "", "--name": "a b"}
    run = Estimator("src", entry_script="n.ipynb", script_params=arguments, user_managed=True).submit()
    finish(run)
    assert run.get_metrics() == {"got": [8, "a b", True], "glued": [1, 2]} and "shell" in logs(run)
    assert "ipython" in Estimator("src", entry_script="n.ipynb").plan().job.packages.pip


def test_a_failing_cell_fails_the_run_on_python_3_6_without_ipython(source):
    first = two_ranks(source("import sys; print(sys.executable)"), process_count_per_node=1, use_docker=False).submit()
    finish(first)
    write_notebook("src/n.ipynb", "x = 0", "print(1 / x)")
    estimator = plain("src")
    estimator.run_config.script = "n.ipynb"
    estimator.run_config.environment.python.interpreter_path = logs(first, 0).strip()
    message = failure(estimator.submit())
    assert "print(1 / x)" in message and "Cell 2 of n.ipynb failed" in message


def test_in_jupyter_the_extension_loads_and_run_details_is_live(source, tmp_path, monkeypatch):
    from jupyter_client.manager import start_new_kernel

    script = """
        import os, time
        from azureml.core import Run
        Run.get_context().log_list("<loss>", [3, 2, 1])
        while not os.path.exists(%r):
            time.sleep(0.05)
    """
    source(script % str(tmp_path / "go"))
    for name in ("IPYTHONDIR", "JUPYTER_DATA_DIR"):
        monkeypatch.setenv(name, str(tmp_path / "jupyter"))
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=":")
    manager, client = start_new_kernel(startup_timeout=300)

    def page():
        message = client.get_iopub_msg(timeout=300)
        assert message["msg_type"] != "error", message["content"]
        return message["content"].get("data", {}).get("text/html", "")

    try:
        client.execute("%load_ext estimators")
        client.execute(PRELUDE + "from azureml.widgets import RunDetails\nRunDetails(submit()).show()")
        until(lambda: "<polyline" in (html := page()) and "Running" in html and "&lt;loss&gt;" in html)
        Path("go").touch()
        until(lambda: "Completed" in page())
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)


def test_the_sample_notebook_finds_the_better_rate():
    assert "The best rate is 0.1\n" in command("legacy", ROOT / "samples/legacy/notebook.ipynb").stdout
