"""Turn a file's imports of azureml into imports of estimators. What has no replacement is left as it is."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from estimators.legacy.azureml.project_code import Piece
from estimators.runtime.shims.azureml_names import MODULES, NAMES, absent_feature

NATIVE = "estimators"


class Edit(NamedTuple):
    node: ast.stmt | ast.expr
    text: str


def _is_vendors(module: str | None) -> bool:
    return (module or "").partition(".")[0] == "azureml"


def _has(module: str, name: str) -> bool:
    return module in MODULES and name in NAMES and not absent_feature(module, name)


def _statement(module: str, aliases: Sequence[ast.alias]) -> list[str]:
    return [f"from {module} import {', '.join(map(ast.unparse, aliases))}"] if aliases else []


class Rewriter:
    """A notebook's cells share their names, so all of a file's pieces are read before any is changed."""

    def __init__(self, pieces: Sequence[Piece]) -> None:
        nodes = [node for piece in pieces if piece.tree for node in ast.walk(piece.tree)]
        self._used = {node.id for node in nodes if isinstance(node, ast.Name)}
        # The modules that names are bound to, such as `azureml` or, after `import azureml.core as aml`, `aml`.
        self._modules: dict[str, str] = {}
        for node in nodes:
            for alias in node.names if isinstance(node, ast.Import | ast.ImportFrom) else ():
                if isinstance(node, ast.Import) and _is_vendors(alias.name):
                    self._modules[alias.asname or "azureml"] = alias.name if alias.asname else "azureml"
                elif isinstance(node, ast.ImportFrom) and f"{node.module}.{alias.name}" in MODULES:
                    self._modules[alias.asname or alias.name] = f"{node.module}.{alias.name}"
        uses = [use for piece in pieces if piece.tree for use in self._uses(piece.tree)]
        self._still_needed = {root for _, root, module, name in uses if not _has(module, name)}
        self._replaced = {root for _, root, module, name in uses if _has(module, name)}

    def lacking(self, tree: ast.Module) -> Iterator[tuple[int, str, str | None]]:
        """The line and path of each name that has no replacement, and what it belongs to if that is known."""
        found = [(node.lineno, module, name) for node, _, module, name in self._uses(tree) if name]
        for node in ast.walk(tree):
            if isinstance(node, ast.ImportFrom) and not node.level and _is_vendors(node.module):
                found += [(node.lineno, str(node.module), alias.name) for alias in node.names]
            elif isinstance(node, ast.Import):
                found += [(node.lineno, alias.name, "*") for alias in node.names if _is_vendors(alias.name)]
        for line, module, name in sorted(found):
            path = f"{module}.{name}".removesuffix(".*")
            if not _has(module, name) and path not in MODULES:
                yield line, path, absent_feature(module, name)

    def rewrite(self, piece: Piece) -> str:
        if piece.tree is None:
            return piece.text
        lines = piece.text.encode().splitlines(keepends=True)  # The parser counts columns in UTF-8's bytes.
        edits = [
            Edit(node, f"{NATIVE}.{name}") for node, _, module, name in self._uses(piece.tree) if _has(module, name)
        ]
        for node in ast.walk(piece.tree):
            if isinstance(node, ast.Import | ast.ImportFrom) and (statements := self._imports(node)):
                line = lines[node.lineno - 1]
                before, ending = line[: node.col_offset].decode(), "\r\n" if line.endswith(b"\r\n") else "\n"
                edits.append(Edit(node, ("; " if before.strip() else ending + before).join(statements)))
        for at, text in sorted(edits, key=lambda edit: (edit.node.lineno, edit.node.col_offset), reverse=True):
            first, last = at.lineno - 1, (at.end_lineno or at.lineno) - 1
            lines[first : last + 1] = [lines[first][: at.col_offset] + text.encode() + lines[last][at.end_col_offset :]]
        return b"".join(lines).decode()

    def _imports(self, node: ast.Import | ast.ImportFrom) -> list[str]:
        """The statements that take this one's place; none if it stays."""
        if isinstance(node, ast.Import):
            gone = [alias for alias in node.names if alias.name in MODULES]
            kept = [a for a in node.names if a not in gone or (a.asname or "azureml") in self._still_needed]
            statements = [f"import {ast.unparse(alias)}" for alias in kept]
            changes = len(kept) < len(node.names) or any((a.asname or "azureml") in self._replaced for a in gone)
            return [*statements, f"import {NATIVE}"] if changes else []
        module = str(node.module)
        if node.level or module not in MODULES:
            return []
        if node.names[0].name == "*":
            return _statement(NATIVE, [ast.alias(name) for name in MODULES[module] if name in self._used]) or ["pass"]
        moved = [alias for alias in node.names if _has(module, alias.name)]
        inner = [alias for alias in node.names if f"{module}.{alias.name}" in MODULES]
        kept = [a for a in node.names if a not in moved + inner or (a.asname or a.name) in self._still_needed]
        needs_native = any(a not in kept or (a.asname or a.name) in self._replaced for a in inner)
        native = [f"import {NATIVE}"] if needs_native else []
        return [*native, *_statement(NATIVE, moved), *_statement(module, kept)] if moved or native else []

    def _uses(self, node: ast.AST) -> Iterator[tuple[ast.expr, str, str, str]]:
        """Each `azureml.core.Run` and its like: the node, its first name, the module, and the name in that."""
        if isinstance(node, ast.Attribute | ast.Name):
            root, *rest = ast.unparse(node).split(".")
            if root in self._modules and all(part.isidentifier() for part in rest):
                path = ".".join([self._modules[root], *rest])
                module, _, name = (path, "", "") if path in MODULES or not rest else path.rpartition(".")
                if module in MODULES or not rest:
                    yield node, root, module, name
                    return
        for child in ast.iter_child_nodes(node):
            yield from self._uses(child)
