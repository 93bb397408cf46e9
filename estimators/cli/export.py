"""`estimators export`: runs' metrics in other tools' formats."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Annotated

import typer

from estimators.cli.options import Filter, OfExperiment, open_workspace
from estimators.cli.output import AsJson, print_json
from estimators.errors import ConfigurationError, WorkspaceError, counted


def export(
    run_ids: Annotated[list[str] | None, typer.Argument(metavar="RUN", help="By default, every run.")] = None,
    csv: Annotated[Path | None, typer.Option(metavar="FILE", help="Write every point to this file.")] = None,
    tensorboard: Annotated[Path | None, typer.Option(metavar="DIR", help="Write event files under it.")] = None,
    experiment: OfExperiment = None,
    text: Filter = "",
    as_json: AsJson = False,
) -> None:
    """Write runs' metrics as CSV, by default to standard output, or for TensorBoard."""
    from estimators.runs import export as exporting
    from estimators.runs import index
    from estimators.runs.index_query import Query

    if run_ids and (experiment or text):
        raise ConfigurationError("Runs are both named and searched for.", "Give ids, or --experiment and --filter.")
    if csv and csv.is_dir():
        raise ConfigurationError(f"--csv {csv} is a folder.", f"Give a file, such as {csv / 'metrics.csv'}.")
    if tensorboard and tensorboard.exists() and not tensorboard.is_dir():
        raise ConfigurationError(f"--tensorboard {tensorboard} is a file.", "Give a folder.")
    if as_json and not (csv or tensorboard):
        raise ConfigurationError("--json lists the files written, and there is none.", "Add --csv or --tensorboard.")
    workspace = open_workspace()
    ids = run_ids or [each.id for each in index.search(workspace.store, Query(text, "created", experiment=experiment))]
    if not ids:
        raise WorkspaceError("There is no run to export.", "`estimators runs` lists them.")
    runs = {run.id: run for run in map(workspace.get_run, ids)}.values()
    if not (csv or tensorboard):
        sys.stdout.buffer.writelines(exporting.csv_pieces(runs))
        return
    if csv:
        exporting.write_csv(runs, csv)
    events = [path for run in runs for path in exporting.write_events(run, tensorboard)] if tensorboard else []
    if as_json:
        print_json([str(path) for path in filter(None, [csv, *events])])
        return
    written = counted(len(runs), "run")
    if csv:
        print(f"Wrote {written} to {csv}.")
    if tensorboard:
        print(f"Wrote {written} under {tensorboard}. Open with: tensorboard --logdir {tensorboard}")
