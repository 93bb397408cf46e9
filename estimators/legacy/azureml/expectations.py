"""What a project's code expects to find in its workspace, and which absent methods it calls."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator, Sequence

from estimators.legacy.azureml.absent_members import ABSENT_MEMBERS
from estimators.legacy.azureml.project_code import Piece

# The ending of a call, the kind of thing that it names, and that argument's position and keyword.
LOOKUPS = (
    (r"\b(ComputeTarget|AmlCompute|RemoteCompute|ComputeInstance|DsvmCompute)", "cluster", 1, "name"),
    (r"\.compute_targets\.get", "cluster", 0, ""),
    (r"\bDatastore\.get", "datastore", 1, "datastore_name"),
    (r"\bDatastore", "datastore", 1, "name"),
    (r"\.(set_default_datastore|datastores\.get)", "datastore", 0, "name"),
    (r"Dataset\.get_by_name", "dataset", 1, "name"),
    (r"\.datasets\.get", "dataset", 0, ""),
    (r"\bEnvironment\.get", "environment", 1, "name"),
    (r"", "cluster", 99, "compute_target"),
)
CREATIONS = (
    (r"\.(create|attach)", "cluster", 1, "name"),
    (r"\.register_\w+_(container|share)", "datastore", 1, "datastore_name"),
    (r"\.register", "dataset", 1, "name"),
    (r"\.register_pandas_dataframe", "dataset", 2, "name"),
    (r"\b(Environment|Environment\.from_\w+|clone)", "environment", 0, "name"),
)
COLLECTIONS = {"compute_targets": "cluster", "datastores": "datastore", "datasets": "dataset"}
STOOD_IN = re.compile(
    r"sklearn\.externals(\.| import .*)joblib|\b(np|numpy)\.(float|int|bool|object|str|complex|NaN)\b"
)


def named_things(pieces: Sequence[Piece]) -> Iterator[tuple[Piece, int, str, str, bool]]:
    """Each one's piece, line, kind and name, and whether the code creates it. A variable has its latest text."""
    texts: dict[str, str | None] = {}

    def text_of(node: ast.AST | None) -> str | None:
        if isinstance(node, ast.Call) and ast.unparse(node.func).endswith(("environ.get", "getenv")):
            return text_of(_argument(node, 1, "default"))
        if isinstance(node, ast.Name):
            return texts.get(node.id)
        return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else None

    for piece in pieces:
        walked = ast.walk(piece.tree) if piece.tree else ()
        nodes = (node for node in walked if isinstance(node, ast.Assign | ast.Call | ast.Subscript))
        for node in sorted(nodes, key=lambda node: (node.lineno, node.col_offset)):
            found: list[tuple[str, ast.AST | None, bool]] = []
            if isinstance(node, ast.Assign):
                texts |= {target.id: text_of(node.value) for target in node.targets if isinstance(target, ast.Name)}
                if ast.unparse(node.targets[0]).endswith("config.target"):
                    found.append(("cluster", node.value, False))
            elif isinstance(node, ast.Subscript) and getattr(node.value, "attr", "") in COLLECTIONS:
                found.append((COLLECTIONS[getattr(node.value, "attr", "")], node.slice, False))
            elif isinstance(node, ast.Call):
                for rule in (*LOOKUPS, *CREATIONS):
                    ending, kind, position, keyword = rule
                    if re.search(ending + "$", ast.unparse(node.func)):
                        found.append((kind, _argument(node, position, keyword), rule in CREATIONS))
            for kind, value, creates in found:
                if (name := text_of(value)) and (kind, name.lower()) != ("cluster", "local"):
                    yield piece, node.lineno, kind, name, creates


def _argument(call: ast.Call, position: int, keyword: str) -> ast.expr | None:
    by_keyword = (each.value for each in call.keywords if each.arg == keyword)
    return call.args[position] if position < len(call.args) else next(by_keyword, None)


def absent_calls(tree: ast.Module) -> Iterator[tuple[int, str, str]]:
    """Types are not known here, so a method counts if it is called on its class, or if its name is unmistakable."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
            owner, method = ast.unparse(node.func.value).rpartition(".")[2], node.func.attr
            for feature, classes in ABSENT_MEMBERS.items():
                named = [name for name, members in classes.items() if method in members.split()]
                if owner in named or (named and method.count("_") > 1):
                    yield node.lineno, f"{owner if owner in named else named[0]}.{method}", feature
                    break


def shim_only_lines(text: str) -> Iterator[tuple[int, str]]:
    """Old libraries' names that work under the shim, and not without it."""
    # As the parser counts lines: `splitlines` also breaks at a form feed.
    for number, line in enumerate(re.split(r"\r\n?|\n", text), 1):
        if found := STOOD_IN.search(line.partition("#")[0]):
            yield number, "sklearn.externals.joblib" if found[1] else found[0]
