"""`estimators migrate`: what a project needs, and its files with native imports."""

from __future__ import annotations

import difflib
import os
import re
import shutil
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from estimators.config.curated import is_curated
from estimators.errors import ConfigurationError
from estimators.legacy.azureml.expectations import absent_calls, named_things, shim_only_lines
from estimators.legacy.azureml.project_code import CodeFile, code_paths, read_code
from estimators.legacy.azureml.rewriting import Rewriter
from estimators.runs.workspace import Workspace

PRESENT, CREATED, MISSING = "in the workspace", "created by the project", "missing"


class Change(NamedTuple):
    file: CodeFile
    name: str
    text: str

    def diff(self) -> str:
        old, new = (re.findall(r"[^\n]*\n|[^\n]+", text) for text in (self.file.text, self.text))
        lines = difflib.unified_diff(old, new, f"a/{self.name}", f"b/{self.name}")
        return "".join(line if line.endswith("\n") else line + "\n\\ No newline at end of file\n" for line in lines)

    def write(self) -> None:
        """The file is whole, old or new, whatever happens."""
        path = self.file.path.resolve()
        draft = path.with_name(f".{path.name}.{os.getpid()}.tmp")
        try:
            draft.write_bytes(self.text.encode(self.file.encoding))
            shutil.copymode(path, draft)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


class Migration:
    """Reading a project runs none of it, and writes nothing."""

    def __init__(self, root: Path, workspace: Workspace) -> None:
        if not root.is_dir() and not (root.is_file() and root.suffix in (".py", ".ipynb")):
            raise ConfigurationError(f"{root} is no folder, script or notebook.", "Give a project's folder.")
        self.changes: list[Change] = []
        self.lacking: list[dict[str, str]] = []
        self.shim_only: list[dict[str, str]] = []
        self.unread: list[dict[str, str]] = []
        self._wanted: dict[tuple[str, str], str] = {}
        self._created: set[tuple[str, str]] = set()
        for path in code_paths(root):
            name = str(path.relative_to(root)) if root.is_dir() else path.name
            try:
                file = read_code(path)
            except (OSError, SyntaxError, ValueError, ConfigurationError) as error:
                self.unread.append({"where": name, "why": getattr(error, "message", str(error))})
            else:
                self._read(file, name)
        known = {
            "cluster": workspace.compute_targets,
            "datastore": workspace.datastores,
            "dataset": workspace.datasets,
            "environment": workspace.environments,
        }
        self.expected = [
            {"kind": kind, "name": name, "state": self._state(kind, name, known), "where": where}
            for (kind, name), where in sorted(self._wanted.items())
        ]

    def to_dict(self) -> dict[str, Any]:
        lists = {name: getattr(self, name) for name in ("lacking", "shim_only", "expected", "unread")}
        return lists | {"changes": [{"file": change.name, "diff": change.diff()} for change in self.changes]}

    def _state(self, kind: str, name: str, known: Mapping[str, Collection[str]]) -> str:
        if (name.lower() if kind == "datastore" else name) in known[kind]:
            return PRESENT
        if kind == "environment" and is_curated(name):
            return "in the catalogue"
        return CREATED if (kind, name) in self._created else MISSING

    def _read(self, file: CodeFile, name: str) -> None:
        rewriter = Rewriter(file.pieces)
        for piece in file.pieces:
            at = f"{name}, {piece.where}line"
            self.shim_only += [{"name": what, "where": f"{at} {line}"} for line, what in shim_only_lines(piece.text)]
            if piece.tree is None and "azureml" in piece.text:
                self.unread.append({"where": f"{name}, {piece.where}".rstrip(", "), "why": "It is not valid Python 3."})
            elif piece.tree and "azureml" in file.text:
                found = [*rewriter.lacking(piece.tree), *absent_calls(piece.tree)]
                for line, what, feature in sorted(found, key=lambda each: each[:2]):
                    self.lacking.append({"name": what, "feature": feature or "unknown name", "where": f"{at} {line}"})
        for piece, line, kind, thing, creates in named_things(file.pieces) if self._is_about_runs(file) else ():
            if creates:
                self._created.add((kind, thing))
            else:
                self._wanted.setdefault((kind, thing), f"{name}, {piece.where}line {line}")
        rewritten = {piece.text: rewriter.rewrite(piece) for piece in file.pieces}
        if changed := {old: new for old, new in rewritten.items() if old != new}:
            self.changes.append(Change(file, name, file.with_changes(changed)))

    @staticmethod
    def _is_about_runs(file: CodeFile) -> bool:
        return bool(re.search(r"(from|import) (azureml|estimators)", file.text))
