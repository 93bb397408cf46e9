"""What one pyproject.toml says, with what it inherits from its uv workspace."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

from estimators.config.packages import normalise
from estimators.config.requirements import Requirements
from estimators.errors import nearest_hint
from estimators.store.toml_files import Table

FILE = "pyproject.toml"


class Project:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.document = Table.read(root / FILE, "project")
        self.metadata = self.document.table("project")
        self.uv = self.document.table("tool", "uv")
        self.name = normalise(self.metadata.get("name", ""))
        if self.metadata and not re.fullmatch(r"[a-z0-9]([a-z0-9-]*[a-z0-9])?", self.name):
            raise self.metadata.error("name", "is missing or is not a package's name", 'Write name = "my-project".')

    @cached_property
    def workspace(self) -> Project:
        """The root of the workspace that this is a member of, or else itself."""
        above = next((folder for folder in self.root.parents if (folder / FILE).is_file()), None)
        if above is None or "workspace" in self.uv.values or b"workspace" not in (above / FILE).read_bytes():
            return self
        candidate = Project(above)
        return candidate if self.root in candidate._member_folders() else self

    def member(self, name: str) -> Project:
        members = [self.workspace, *map(Project, self.workspace._member_folders())]
        if found := next((each for each in members if each.name == name), None):
            return found
        hint = nearest_hint(name, [each.name for each in members], "Add its folder to tool.uv.workspace.members.")
        raise self.uv.error(f"sources.{name}", "names no member of the workspace", hint)

    def sources(self, name: str) -> list[Table]:
        """Where uv is told to get a package."""
        for table in (self.uv.table("sources"), self.workspace.uv.table("sources")):
            if key := next((key for key in table.values if normalise(key) == name), None):
                return table.tables(key)
        return []

    @property
    def indexes(self) -> list[Table]:
        return [index for each in dict.fromkeys((self, self.workspace)) for index in each.uv.tables("index")]

    @property
    def lists_its_dependencies(self) -> bool:
        """False where only a build can tell them."""
        dynamic = {"dependencies", "optional-dependencies"} & set(self.metadata.texts("dynamic"))
        return bool(self.metadata) and dynamic <= set(self._from_files.values)

    def dependencies(self) -> list[str]:
        return [*self.metadata.texts("dependencies"), *self._read(self._from_files.table("dependencies"))]

    def extra(self, name: str) -> list[str]:
        static, dynamic = (table.table("optional-dependencies") for table in (self.metadata, self._from_files))
        key = _key(name, [*static.values, *dynamic.values], self.metadata, "optional-dependencies")
        return static.texts(key) if key in static.values else self._read(dynamic.table(key))

    def may_have_extra(self, name: str) -> bool:
        tables = (table.table("optional-dependencies") for table in (self.metadata, self._from_files))
        listed = {normalise(key) for table in tables for key in table.values}
        return normalise(name) in listed or not self.lists_its_dependencies

    def group(self, name: str, including: Sequence[str] = ()) -> Iterator[str]:
        groups, legacy = self.document.table("dependency-groups"), self.uv.texts("dev-dependencies")
        names = [*groups.values, "dev"] if legacy else list(groups.values)
        key = _key(name, names, self.document, "dependency-groups")
        if key in including:
            raise groups.error(key, "includes itself", "Remove the item that closes the circle.")
        items: list[object] = groups.get(key, [])
        for item in [*items, *(legacy if key == "dev" else ())]:
            if isinstance(item, str):
                yield item
            elif isinstance(item, dict) and isinstance(item.get("include-group"), str):
                yield from self.group(item["include-group"], [*including, key])
            else:
                raise groups.error(key, 'may hold only requirements and {include-group = "NAME"}')

    @property
    def _from_files(self) -> Table:
        return self.document.table("tool", "setuptools", "dynamic")

    def _read(self, directive: Table) -> list[str]:
        found, file = Requirements(self.root), directive.values.get("file")
        for name in [file] if isinstance(file, str) else directive.texts("file"):
            found.add_file(self.root / name, str(self.document.file))
        return found.packages

    def _member_folders(self) -> list[Path]:
        def matching(key: str) -> set[Path]:
            patterns = (Path(text) for text in self.uv.table("workspace").texts(key))
            inside = (str(each) for each in patterns if each.parts and not each.is_absolute())
            return {path.resolve() for pattern in inside for path in self.root.glob(pattern)}

        return sorted(path for path in matching("members") - matching("exclude") if (path / FILE).is_file())


def _key(name: str, keys: list[str], table: Table, listing: str) -> str:
    if key := next((key for key in keys if normalise(key) == normalise(name)), None):
        return key
    raise table.error(listing, f"has no {name!r}", nearest_hint(name, keys, f"It has {', '.join(keys) or 'none'}."))
