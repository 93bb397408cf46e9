"""Against what SDK v1 was recorded doing."""

import ast
import inspect
import json
import subprocess
import sys

import pytest

import estimators


def test_every_constructor_case_passes(shared):
    result = subprocess.run([sys.executable, shared / "azureml/check_cases.py"], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout


@pytest.mark.parametrize("name", ["Chainer", "Estimator", "TensorFlow", "PyTorch", "SKLearn", "ScriptRunConfig", "Mpi"])
def test_a_constructor_has_the_same_parameters_and_defaults(shared, name):
    recorded = json.loads((shared / "azureml/api.json").read_text())[name]
    theirs = ast.parse(f"def f{recorded['init']}: pass").body[0].args
    ours = inspect.signature(getattr(estimators, name)).parameters
    assert list(ours)[: len(theirs.args)] == [argument.arg for argument in theirs.args]
    defaults = [*zip(theirs.args[::-1], theirs.defaults[::-1], strict=False)]
    defaults += zip(theirs.kwonlyargs, theirs.kw_defaults, strict=True)
    assert {a.arg: ours[a.arg].default for a, _ in defaults} == {a.arg: ast.literal_eval(d) for a, d in defaults}


def test_every_public_name_is_declared_for_type_checkers():
    stub = ast.parse(open(estimators.__file__ + "i").read())  # noqa: SIM115
    declared = {alias.asname for node in stub.body if isinstance(node, ast.ImportFrom) for alias in node.names}
    assert declared == set(estimators.__all__)
    assert all(getattr(estimators, name) for name in declared)
