"""What several commands share: their arguments, and the workspace."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from estimators.runs.workspace import Workspace

RunId = Annotated[str, typer.Argument(metavar="RUN", help="A run's id, or an ending that only its id has.")]
Filter = Annotated[
    str, typer.Option("--filter", show_default=False, help="Words and comparisons: 'accuracy>0.9 model=mlp'.")
]
OfExperiment = Annotated[str | None, typer.Option(help="Only this experiment's runs.")]
ALL_WORDS = {"allow_extra_args": True, "ignore_unknown_options": True}


def open_workspace() -> Workspace:
    from estimators.runs.workspace import Workspace

    return Workspace()


def apply_cpu(cpu: bool) -> None:
    """`--cpu` overrides the setting, here and in what this process starts."""
    if cpu:
        os.environ["ESTIMATORS_CPU"] = "1"
