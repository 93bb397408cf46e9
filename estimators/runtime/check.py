"""`python check.py SCRIPT` prints, as JSON, what is wrong with a script for this Python. It runs none of it."""

import ast
import json
import os
import sys
from importlib.util import find_spec
from typing import Any, Dict, Iterator, List, Set

GUARDS = (ast.Try, ast.If)


def imported_names(node: ast.AST) -> Iterator[str]:
    """Top-level packages imported without condition. A guarded import is the author's business."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.Import):
            yield from (alias.name.split(".")[0] for alias in child.names)
        elif isinstance(child, ast.ImportFrom) and child.module and not child.level:
            yield child.module.split(".")[0]
        elif not isinstance(child, GUARDS) or "__main__" in ast.dump(getattr(child, "test", ast.Pass())):
            yield from imported_names(child)


def check(script: str) -> Dict[str, Any]:
    """Follows the script's imports into the modules beside it."""
    home = os.path.dirname(os.path.abspath(script))
    sys.path[0] = home
    problems: Dict[str, List[str]] = {"syntax": [], "imports": []}
    pending = [os.path.abspath(script)]
    seen: Set[str] = {"estimators", "__main__"}
    while pending:
        path = pending.pop()
        shown = os.path.relpath(path)
        with open(path, "rb") as file:
            source = file.read()
        try:
            compile(source, shown, "exec", dont_inherit=True)
        except SyntaxError as error:
            version = "{}.{}".format(*sys.version_info)
            problems["syntax"].append(f"{shown}, line {error.lineno} is not valid Python {version}: {error.msg}.")
            continue
        for name in sorted(set(imported_names(ast.parse(source))) - seen):
            seen.add(name)
            found = find_spec(name)
            if found is None:
                problems["imports"].append(f"{shown} imports {name}, which the environment lacks.")
            elif (found.origin or "").startswith(home + os.sep) and str(found.origin).endswith(".py"):
                pending.append(str(found.origin))
    return problems


if __name__ == "__main__":
    print(json.dumps(check(sys.argv[1])))
