"""The commands that act on one run."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from estimators.cli.options import RunId, open_workspace
from estimators.cli.output import AsJson, print_json


def logs(
    run_id: RunId,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Go on until the run ends.")] = False,
    rank: Annotated[int | None, typer.Option(help="Only this rank's log.")] = None,
) -> None:
    """Print the build's log and every rank's."""
    open_workspace().get_run(run_id).print_logs(follow, rank)


def cancel(run_id: RunId, as_json: AsJson = False) -> None:
    """Stop a run: SIGTERM, then SIGKILL after 20 s."""
    run = open_workspace().get_run(run_id)
    run.cancel()
    if as_json:
        print_json({"id": run.id, "status": run.get_status()})
    else:
        print(f"{run.id}: {run.get_status()}")


def download(
    run_id: RunId,
    prefix: Annotated[
        str | None, typer.Argument(metavar="PREFIX", help="A file or folder of the run; by default, all.")
    ] = None,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="By default, a folder named RUN.")] = None,
    as_json: AsJson = False,
) -> None:
    """Copy a run's outputs, logs and lock to a folder."""
    run = open_workspace().get_run(run_id)
    copies = [str(path) for path in run.download_files(prefix, output or run.id)]
    if as_json:
        print_json(copies)
    else:
        print("\n".join(copies) or f"{prefix or run.id} is empty.")
