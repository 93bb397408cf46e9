"""Follow a project's dependencies, through its extras, groups and local projects, down to pip requirements."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement

from estimators.config.packages import normalise
from estimators.config.requirements import local_path
from estimators.errors import ConfigurationError
from estimators.job import OwnPackage
from estimators.planning.projects.indexes import index_url
from estimators.planning.projects.layout import own_package, why_installed
from estimators.planning.projects.pyproject import FILE, Project
from estimators.runs.source_scan import Source
from estimators.store.credentials import redact
from estimators.store.toml_files import Table

# How Hatch and PDM let a requirement name the project's folder.
ROOT_MARKS = ("{root:uri}", "file:///${PROJECT_ROOT}")


class Needs:
    """`from_indexes` are lines of the form `name @ INDEX ; marker`, for packages that must come from that index."""

    def __init__(self, snapshot: Source) -> None:
        self._snapshot = snapshot
        self._seen: set[tuple[Path, str, frozenset[str]]] = set()
        self.lines: list[str] = []
        self.from_indexes: list[str] = []
        self.own: dict[Path, OwnPackage] = {}
        self.folders: set[Path] = set()
        self.warnings: list[str] = []

    def add_project(self, project: Project, extras: Iterable[str], markers: frozenset[str] = frozenset()) -> None:
        extras = sorted(map(normalise, extras))
        if not self.add_package(project, extras, markers):
            return
        for extra in ("", *extras):
            if (project.root, extra, markers) not in self._seen:
                self._seen.add((project.root, extra, markers))
                for text in project.extra(extra) if extra else project.dependencies():
                    self._add(text, project, markers, {"extra": extra})

    def add_package(self, project: Project, extras: Sequence[str] = (), markers: Iterable[str] = ()) -> bool:
        """Return whether it comes from the snapshot. Otherwise it is installed, and so brings its dependencies."""
        self.folders |= {project.root, project.workspace.root}
        if reason := why_installed(project, self._snapshot):
            self.warnings.append(f"{project.root} {reason}, so a copy is installed, again after each edit.")
            self.lines.append(_line(project.name, extras, project.root.as_uri(), markers))
        else:
            self.own[project.root] = own_package(project, self._snapshot)
        return not reason

    def add_group(self, project: Project, name: str) -> None:
        for text in project.group(name):
            self._add(text, project, frozenset(), {"group": normalise(name)})

    def _add(self, text: str, project: Project, markers: frozenset[str], within: dict[str, str]) -> None:
        wanted = _parsed(text, project)
        name, markers = normalise(wanted.name), markers | {str(wanted.marker or "")}
        if name == project.name:
            return self.add_project(project, wanted.extras, markers)
        sources = [each for each in project.sources(name) if _applies(each, within)]
        if all(source.get("marker", "") for source in sources):
            self._add_location(wanted, wanted.url, markers)
        for source in sources:
            narrowed = markers | {source.get("marker", "")}
            if "index" in source.values:
                self.from_indexes.append(_line(name, (), index_url(project, source), narrowed))
                self._add_location(wanted, None, markers)
            elif source.get("workspace", False):
                self._add_location(wanted, project.member(name).root.as_uri(), narrowed)
            else:
                self._add_location(wanted, _location(source), narrowed)

    def _add_location(self, wanted: Requirement, url: str | None, markers: frozenset[str]) -> None:
        folder = local_path(url or "")
        if folder and (folder / FILE).is_file() and (local := Project(folder.resolve())).name:
            # As in pip, an extra that a dependency lacks is no error.
            self.add_project(local, filter(local.may_have_extra, wanted.extras), markers)
        else:
            self.lines.append(_line(wanted.name, sorted(wanted.extras), url, markers, str(wanted.specifier)))


def _parsed(text: str, project: Project) -> Requirement:
    for mark in ROOT_MARKS:
        text = text.replace(mark, project.root.as_uri())
    try:
        return Requirement(text)
    except InvalidRequirement:
        hint = "Write one an item, as in 'numpy>=2' or 'tool @ git+https://host/tool'."
        raise ConfigurationError(f"{project.document.file}: {redact(text)!r} is not a requirement.", hint) from None


def _applies(source: Table, within: dict[str, str]) -> bool:
    return all(normalise(source.get(key, "")) in ("", within.get(key)) for key in ("extra", "group"))


def _location(source: Table) -> str:
    fragment = f"#subdirectory={folder}" if (folder := source.get("subdirectory", "")) else ""
    if url := source.get("git", ""):
        revision = next((f"@{source.get(key, '')}" for key in ("rev", "tag", "branch") if key in source.values), "")
        return f"git+{url.removeprefix('git+')}{revision}{fragment}"
    if url := source.get("url", ""):
        return url + fragment
    if "path" not in source.values:
        raise source.error("git, url, path, index or workspace", "is needed")
    path = (source.file.parent / source.get("path", "")).resolve()
    if not os.path.exists(path):
        raise source.error("path", f"names {path}, which does not exist")
    return path.as_uri()


def _line(name: str, extras: Sequence[str], url: str | None, markers: Iterable[str], versions: str = "") -> str:
    listed = f"[{','.join(extras)}]" if extras else ""
    if url is None:
        wanted = f"{name}{listed}{versions}"
    elif name:
        wanted = f"{name}{listed} @ {url}"
    else:
        wanted = url + listed
    conditions = sorted(filter(None, markers))
    marker = " and ".join(f"({each})" if conditions[1:] else each for each in conditions)
    return f"{wanted} ; {marker}" if marker else wanted
