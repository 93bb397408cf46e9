"""The commands that look inside a job."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

from estimators.cli.jobs import Cpu, Source, load_config
from estimators.cli.options import RunId, apply_cpu, open_workspace
from estimators.cli.output import AsJson, print_json
from estimators.errors import ConfigurationError

FILE_ENDINGS = (".yml", ".yaml", ".json", ".runconfig")


def shell(
    job: Annotated[str, typer.Argument(metavar="RUN|FILE", help="A run's id, or a run configuration.")],
    command: Annotated[list[str] | None, typer.Argument(metavar="-- COMMAND", help="Run this, and exit.")] = None,
    live: Annotated[bool, typer.Option("--live", help="For a run: its source directory, not its snapshot.")] = False,
    source: Source = None,
    cpu: Cpu = False,
) -> None:
    """Open a shell with a job's environment, variables, inputs, secrets and GPUs."""
    from estimators.runs.shell import shell_in_run, shell_in_submission

    if os.path.isfile(job) or os.sep in job or job.endswith(FILE_ENDINGS):
        _, submission, settings = load_config(Path(job), None, source, cpu)._submission()
        raise typer.Exit(shell_in_submission(submission, settings, command or [], Path(submission.source_directory)))
    apply_cpu(cpu)
    store = open_workspace().store
    raise typer.Exit(shell_in_run(store.run_folder(job), store, command or [], source or live))


def stack(
    run_id: RunId,
    timeout: Annotated[float, typer.Option(help="Seconds to wait for the ranks' answers.")] = 30,
    as_json: AsJson = False,
) -> None:
    """Print where every rank of a running job is. The job goes on."""
    from estimators.runs.stacks import stacks_of

    if not timeout > 0:
        raise ConfigurationError(f"--timeout cannot be {timeout:g}.", "Give a number of seconds above 0.")
    ranks = stacks_of(open_workspace().store.run_folder(run_id).path, timeout)
    if as_json:
        print_json(ranks)
    else:
        alike: dict[str, list[str]] = {}
        for each in ranks:
            alike.setdefault("\n".join(_lines(each)), []).append(str(each["rank"]))
        print("\n\n".join(f"{_heading(numbers)}\n{text}" for text, numbers in alike.items()))
    if not all(each["answered"] for each in ranks):
        raise typer.Exit(1)


def _heading(ranks: list[str]) -> str:
    return f"Rank {ranks[0]}" if len(ranks) == 1 else f"Ranks {', '.join(ranks)}"


def _lines(rank: dict[str, Any]) -> Iterator[str]:
    """With no process ids, so that ranks which are in the same place are printed once."""
    if rank["note"]:
        yield f"  {rank['note']}"
    for number, process in enumerate(rank["processes"]):
        title = ", ".join(filter(None, [process["name"] or "process", process["state"]]))
        ending = ":" if process["threads"] else ", with no Python stack"
        yield f"  Its child {title}{ending}" if number else f"  {title}{ending}"
        for index, frames in enumerate(process["threads"]):
            if index:
                yield "    Another thread:"
            indent = "      " if index else "    "
            for frame in frames:
                yield f'{indent}File "{frame["file"]}", line {frame["line"]}, in {frame["function"]}'
                if frame["code"]:
                    yield f"{indent}  {frame['code']}"
