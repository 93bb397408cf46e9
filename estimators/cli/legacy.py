"""The commands for other systems' scripts: run them, or move them over."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from estimators.cli.options import apply_cpu, open_workspace
from estimators.cli.output import AsJson, print_json, print_table
from estimators.errors import ConfigurationError, counted, nearest_hint
from estimators.store import kinds

Driver = Annotated[Path | None, typer.Argument(metavar="FILE", help="A .py or .ipynb file.", show_default=False)]
Arguments = Annotated[list[str] | None, typer.Argument(metavar="ARGS", help="The file's own arguments.")]


def legacy(
    file: Driver = None,
    arguments: Arguments = None,
    as_of: Annotated[str | None, typer.Option(metavar="DATE", help="Resolve unpinned packages as of then.")] = None,
    cpu: Annotated[bool, typer.Option("--cpu", help="Run jobs that ask for GPUs on the CPU.")] = False,
    tpu: Annotated[str | None, typer.Option(metavar="emulate|ADDRESS", help="Run a Colab TPU script.")] = None,
    framework_version: Annotated[str | None, typer.Option(help="With --tpu, or for Determined.")] = None,
    skip_cells: Annotated[str | None, typer.Option(metavar="5,20-22,45-", help="Cells to leave out, from 0.")] = None,
    keep_going: Annotated[bool, typer.Option("--keep-going", help="Run the cells after one that fails.")] = False,
    install: Annotated[bool, typer.Option("--install", help="Make `import azureml` work in this Python.")] = False,
    uninstall: Annotated[bool, typer.Option("--uninstall", help="Undo --install.")] = False,
) -> None:
    """Run a script or notebook written for Azure ML SDK v1, Determined or a Colab TPU. Options go before FILE."""
    if install or uninstall:
        if file or as_of or cpu or tpu or (install and uninstall):
            hint = "For plain `python`, set ESTIMATORS_AS_OF and ESTIMATORS_CPU."
            raise ConfigurationError("--install and --uninstall each go alone.", hint)
        return _install(install)
    path, arguments = _existing(file), arguments or []
    if as_of is not None:
        os.environ["ESTIMATORS_AS_OF"] = kinds.DATE.check(as_of, "--as-of")
    apply_cpu(cpu)
    if run_script := _other_dialect(path, arguments, tpu, framework_version):
        if skip_cells or keep_going:
            raise ConfigurationError("--skip-cells and --keep-going are for Azure ML's notebooks.", "Leave them out.")
        raise typer.Exit(run_script())
    from estimators.legacy.azureml.driver import run_driver

    raise typer.Exit(run_driver(path, arguments, skip_cells, keep_going))


def migrate(
    path: Annotated[Path, typer.Argument(metavar="PATH", help="A project's folder, a script or a notebook.")],
    write: Annotated[bool, typer.Option("--write", help="Change the files.")] = False,
    as_json: AsJson = False,
) -> None:
    """Report what a project for Azure ML SDK v1 needs, and show its imports changed to estimators."""
    from estimators.legacy.azureml.migration import Migration

    migration = Migration(path, open_workspace())
    if write:
        for change in migration.changes:
            change.write()
    if as_json:
        return print_json(migration.to_dict() | {"written": write})
    sections = {
        "Not available. These imports are left as they are:": migration.lacking,
        "Stood in for by `estimators legacy` only. Change these, or pin the library:": migration.shim_only,
        "Expected in the workspace. See `estimators compute add` and `estimators data`:": migration.expected,
        "Not read:": migration.unread,
    }
    for title, rows in sections.items():
        if rows:
            print(title)
            print_table(([*row.values()] for row in rows), "  ")
            print()
    for change in migration.changes:
        print(change.diff(), end="")
    files = counted(len(migration.changes), "file")
    print(f"Changed {files}." if write else f"`--write` would change {files}.")


def _other_dialect(
    path: Path, arguments: list[str], tpu: str | None, framework_version: str | None
) -> Callable[[], int] | None:
    from estimators.legacy import determined

    if tpu:
        from estimators.legacy.tpu import run_script

        return partial(run_script, path, arguments, tpu, framework_version)
    if determined.is_determined_script(path):
        return partial(determined.run_script, path, arguments, framework_version)
    if framework_version:
        raise ConfigurationError("--framework-version is for --tpu and Determined.", "A driver names its own versions.")
    return None


def _install(wanted: bool) -> None:
    from estimators.legacy.azureml import installation

    if wanted:
        print(f"`import azureml` now works in {sys.executable}. `--uninstall` removes {installation.install()}.")
    else:
        print(f"Removed {removed}." if (removed := installation.uninstall()) else "The shim was not installed.")


def _existing(file: Path | None) -> Path:
    if file is None:
        raise ConfigurationError("There is no file to run.", "Write `estimators legacy FILE [ARGS]`.")
    if not file.is_file():
        nearby = [str(path) for suffix in ("py", "ipynb") for path in file.parent.glob(f"*.{suffix}")]
        raise ConfigurationError(
            f"{file} is not a file.", nearest_hint(str(file), nearby, "Give a .py or .ipynb file.")
        )
    return file
