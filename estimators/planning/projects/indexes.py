"""A project's [tool.uv] settings, as the pip options that have their effect."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Iterable, Iterator

from estimators.config.requirements import INDEX_STRATEGY, OVERRIDE
from estimators.errors import nearest_hint
from estimators.planning.projects.pyproject import Project
from estimators.store.credentials import redact
from estimators.store.toml_files import Table

PYPI = "https://pypi.org/simple"
WITHOUT_EFFECT = (
    "build-constraint-dependencies",
    "config-settings",
    "config-settings-package",
    "dependency-metadata",
    "exclude-dependencies",
    "extra-build-dependencies",
    "extra-build-variables",
    "no-build-isolation",
    "no-build-isolation-package",
)
ONLY_FOR_A_SOLVE = ("exclude-newer", "exclude-newer-package", "resolution")


def pip_options(project: Project, locked_indexes: Iterable[str]) -> Iterator[str]:
    """`locked_indexes` are those that uv.lock names, which may have been set outside the project."""
    uv = project.workspace.uv
    listed = [(_option(index), _url(index)) for index in project.indexes if not index.get("explicit", False)]
    for key in ("extra-index-url", "find-links"):
        listed += [(f"--{key}", _located(text, uv)) for text in uv.texts(key)]
    if default_index := uv.get("index-url", ""):
        listed.append(("--index-url", _located(default_index, uv)))
    known = {PYPI, *(_bare(url) for _, url in listed), *(_bare(_url(index)) for index in project.indexes)}
    remote = [url for url in locked_indexes if url.startswith("http") and _bare(url) not in known]
    listed += [("--extra-index-url", url) for url in remote]
    if any(option == "--extra-index-url" for option, _ in listed):
        # By default uv takes a package from the first index that has it, so that PyPI's cannot displace a private one.
        listed.append((INDEX_STRATEGY, uv.get("index-strategy", "first-index")))
    listed += [("--trusted-host", host) for host in uv.texts("allow-insecure-host")]
    listed += [(OVERRIDE, text) for text in uv.texts("override-dependencies")]
    yield from map(shlex.join, listed)
    if uv.get("no-index", False):
        yield "--no-index"
    if uv.get("prerelease", "") == "allow":
        yield "--pre"


def unused_settings(project: Project, is_locked: bool) -> list[str]:
    keys = WITHOUT_EFFECT if is_locked else (*WITHOUT_EFFECT, *ONLY_FOR_A_SOLVE)
    uv = project.workspace.uv
    return [f"tool.uv.{key} in {uv.file} has no effect here." for key in keys if key in uv.values]


def index_url(project: Project, source: Table) -> str:
    """Of the index that an entry of tool.uv.sources names."""
    name, by_name = source.get("index", ""), {index.get("name", ""): index for index in reversed(project.indexes)}
    if name not in by_name:
        hint = nearest_hint(name, list(by_name), "Define it under [[tool.uv.index]].")
        raise source.error("index", f"names {name!r}, which is no index of the project", hint)
    return _url(by_name[name])


def _option(index: Table) -> str:
    if index.get("format", "") == "flat":
        return "--find-links"
    return "--index-url" if index.get("default", False) else "--extra-index-url"


def _url(index: Table) -> str:
    """A login from uv's variables goes in by name, so that it is recorded nowhere and a rerun finds it."""
    if not (url := index.get("url", "")):
        raise index.error("url", "is missing")
    stem = "UV_INDEX_" + re.sub(r"\W", "_", index.get("name", "")).upper()
    user, password = _reference_to(f"{stem}_USERNAME"), _reference_to(f"{stem}_PASSWORD")
    login = f"{user or '__token__'}:{password}" if password else user
    if login:
        return re.sub(r"^(https?://)([^/]*@)?", lambda match: f"{match[1]}{login}@", url)
    return _located(url, index)


def _reference_to(variable: str) -> str:
    return f"${{{variable}}}" if variable in os.environ else ""


def _located(text: str, table: Table) -> str:
    return text if "://" in text else (table.file.parent / text).resolve().as_uri()


def _bare(url: str) -> str:
    return re.sub(r"//[^/]*@", "//", redact(url)).rstrip("/")
