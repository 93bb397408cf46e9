"""The half of a translation that settles a script's arguments, and the paths that they bring into the job."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from estimators.config.arguments import find_input
from estimators.config.data import DataItem
from estimators.errors import ConfigurationError
from estimators.job import Role
from estimators.runs.source_scan import Source
from estimators.runtime.file_lists import links_leaving
from estimators.store.kinds import scalar_text

if TYPE_CHECKING:
    from estimators.planning.data import Bindings

# Linux passes no single argument longer than this.
MAX_ARGUMENT_BYTES = 128 * 1024 - 1
RESUME_VARIABLE = "AZUREML_DATAREFERENCE_MODEL_LOCATION"


def arguments_of(
    given: Sequence[Any], source: Source, in_container: bool, data: Bindings | None, warnings: list[str]
) -> tuple[list[str], dict[str, str]]:
    """A path that the job needs becomes a variable, which each rank expands to where it is mounted."""
    arguments = []
    inputs: dict[str, str] = {}
    for item in given:
        text = f"${data.add(item)}" if data and isinstance(item, DataItem) else scalar_text(item)
        if isinstance(item, os.PathLike):
            if path := _to_mount(Path(text), source, in_container):
                variable = f"ESTIMATORS_INPUT_{len(inputs)}"
                inputs[variable], text = str(path), f"${variable}"
        elif len(os.fsencode(text)) > MAX_ARGUMENT_BYTES:
            raise ConfigurationError(f"One of the arguments, {text[:20]!r}..., is over 128 KiB.", "Put it in a file.")
        elif re.match(r"--?[A-Za-z][\w-]* +\S", text):
            warnings.append(f"The argument {text!r} looks like a flag joined to its value; the script gets one word.")
        elif in_container and re.match(r"/(?!(tmp|dev/\w+|proc/.*)?/?$)", text) and os.path.exists(text):
            warnings.append(f"The container cannot see {text}. To mount it, pass pathlib.Path(...), or {{path: ...}}.")
        arguments.append(text)
    return arguments, inputs


def with_resume_argument(role: Role) -> Role:
    if role.shell_text:
        return role._replace(shell_text=f'{role.shell_text.rstrip()} --resume-from "${RESUME_VARIABLE}"')
    return role._replace(arguments=[*role.arguments, "--resume-from", f"${RESUME_VARIABLE}"])


def mount_warnings(paths: Iterable[str], source: Source, in_container: bool) -> Iterator[str]:
    """What may surprise about the local data that a job is given."""
    for path in dict.fromkeys(paths):
        inner = os.path.relpath(os.path.realpath(path), source.root)
        if inner.split("/")[0] not in (".", "..") and source.holds(inner):
            yield f"{inner} is given as data, and is copied into the snapshot as well. List it in .amlignore."
        if in_container and (link := next(links_leaving(path), None)):
            yield (
                f"The container cannot follow the link {link}, or any other that leaves {path}, so the job will "
                "lack those files. Give the folder that holds the real files, or pass use_docker=False."
            )


def _to_mount(argument: Path, source: Source, in_container: bool) -> Path | None:
    """None for a path in the working folder: one that the snapshot holds, or one for the job to write."""
    is_inner = not argument.is_absolute() and ".." not in argument.parts and not str(argument).startswith("~")
    if is_inner and (source.holds(str(argument)) or argument.parts[:1] == ("outputs",)):
        return None
    path = find_input(argument, source.root)
    if path is None and not is_inner and in_container:
        raise ConfigurationError(
            f"The path argument {argument} does not exist, and what a job wrote there would go with its container.",
            "Check the path. For results, name a path under outputs/, or a datastore's.",
        )
    return path
