"""Option lines, in the forms that pip and uv take them."""

from __future__ import annotations

import json
import shlex
from collections.abc import Collection, Sequence

from estimators.build import mirrors
from estimators.config.packages import pip_package
from estimators.config.requirements import INCLUDES, INDEX_FOR, UV_OPTIONS, location_of
from estimators.store.credentials import expand

# uv takes these on its command line, and not in a requirements file.
COMMAND_LINE_OPTIONS = {"--pre": "--prerelease=allow", "--trusted-host": "--allow-insecure-host"}
DEFAULT_STRATEGY = "unsafe-best-match"  # As pip.
# The solver gives these their effect.
HANDLED_OPTIONS = ("--require-hashes", "--prefer-binary", *INCLUDES)


def effective_options(options: Sequence[str], for_uv: bool = False) -> list[list[str]]:
    """The machine's pip configuration and then the user's options, as words. The last index wins, as in pip."""
    ignored = (*HANDLED_OPTIONS, *UV_OPTIONS)
    lines = [shlex.split(line) for line in (*mirrors.pip_options(), *options) if not line.startswith(ignored)]
    if for_uv:
        lines = [words for words in lines if words[0] not in COMMAND_LINE_OPTIONS]
    else:
        # pip cannot tie a package to an index, but it is given only packages whose hashes are known.
        lines += [["--extra-index-url", url] for url in dict.fromkeys(map(location_of, values_of(INDEX_FOR, options)))]
    indexes = [words for words in lines if words[0] == "--index-url"]
    return [*indexes[-1:], *(words for words in lines if words[0] != "--index-url")]


def values_of(name: str, options: Sequence[str]) -> list[str]:
    return [shlex.split(line)[1] for line in options if line.startswith(f"{name} ")]


def index_project(options: Sequence[str], names: Collection[str] | None) -> list[str]:
    """The lines of a pyproject.toml, where alone uv can tie a package to an index. It also requires the package."""
    markers: dict[tuple[str, str], list[str]] = {}
    for package in map(pip_package, values_of(INDEX_FOR, options)):
        if names is None or package.name in names:
            markers.setdefault((package.name, location_of(package.text)), []).append(package.marker)
    urls = list(dict.fromkeys(url for _, url in markers))
    needed, tables = [], []
    for number, url in enumerate(urls):
        tables += ["[[tool.uv.index]]", f'name = "i{number}"', f"url = {json.dumps(expand(url))}", "explicit = true"]
    for (name, url), each in markers.items():
        # uv refuses two sources of one package whose markers overlap.
        marker = " or ".join(f"({text})" for text in each) if all(each) else ""
        needed.append(f"{name} ; {marker}" if marker else name)
        tables += [f"[[tool.uv.sources.{name}]]", f'index = "i{urls.index(url)}"']
        if marker:
            tables.append(f"marker = {json.dumps(marker)}")
    heading = ["[project]", 'name = "estimators-job"', 'version = "0"', f"dependencies = {json.dumps(needed)}"]
    return [*heading, *tables] if needed else []
