"""The `estimators` command: parse, call, print."""

from __future__ import annotations

import io
import os
import sys
import warnings
from typing import Annotated

import typer

from estimators import __version__
from estimators.cli import (
    compute,
    data,
    debugging,
    doctor,
    environments,
    export,
    garbage,
    jobs,
    legacy,
    listing,
    runs,
    secrets,
    show,
    ui,
)
from estimators.errors import EstimatorError

app = typer.Typer(
    name="estimators",
    help="Train a model with one call, in a locked environment.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(jobs.submit)
app.command()(jobs.plan)
app.command()(listing.runs)
app.command()(show.show)
app.command()(runs.logs)
app.command()(runs.cancel)
app.command()(jobs.rerun)
app.command()(runs.download)
app.command()(debugging.shell)
app.command()(debugging.stack)
app.command()(ui.ui)
app.command()(export.export)
app.command(context_settings={"allow_interspersed_args": False})(legacy.legacy)
app.command()(legacy.migrate)
app.command()(environments.versions)
app.command()(doctor.doctor)
app.command()(garbage.gc)
app.add_typer(compute.app, name="compute")
app.add_typer(secrets.app, name="secret")
app.add_typer(data.app, name="data")
app.add_typer(environments.app, name="env")


def _print_version(asked: bool) -> None:
    if asked:
        print(f"estimators {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    pass


def main() -> None:
    """The one place where an error becomes a message and a hint."""
    warnings.showwarning = lambda message, *_, **__: print(f"Warning: {message}", file=sys.stderr)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A job's file names and logs may be any bytes.
    try:
        app(prog_name="estimators")
    except EstimatorError as error:
        sys.exit(f"Error: {error}")
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except OSError as error:
        sys.exit(f"Error: {error}\nHint: Check the path, its permissions and the disk's free space.")
