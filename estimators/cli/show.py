"""`estimators show`: all about one run."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

import typer

from estimators.cli.options import RunId, open_workspace
from estimators.cli.output import AsJson, print_json, print_table, printable
from estimators.errors import WorkspaceError, nearest_hint

if TYPE_CHECKING:
    from estimators.runs.curves import Logged
    from estimators.runs.run import Run


def show(
    run_id: RunId,
    metric: Annotated[list[str] | None, typer.Option(metavar="NAME", help="Draw only this metric.")] = None,
    as_json: AsJson = False,
) -> None:
    """Show a run's status, its cause of failure, its metrics with their curves, and its files."""
    from estimators.cli.charts import print_charts
    from estimators.runs.curves import Metrics
    from estimators.runs.record import FINAL, read_run

    run = open_workspace().get_run(run_id)
    details, files = run.get_details(), run.get_file_names()
    if as_json:
        print_json({"id": run.id, **details, "metrics": run.get_metrics(), "files": files})
        return
    logged = Metrics(run._folder).of_lowest_ranks()
    if unknown := [name for name in metric or () if name not in logged.curves]:
        hint = nearest_hint(unknown[0], logged.curves) if logged.curves else "It has logged no number."
        raise WorkspaceError(f"Run {run.id} has no metric {unknown[0]!r} to draw.", hint)
    waiting_for = details["status"] not in FINAL and read_run(run._folder).get("waiting_for")
    print(f"{run.id}: {details['status']}" + (f", waiting for {waiting_for}" if waiting_for else ""))
    if "error" in details:
        print(details["error"]["message"])
    definition, ran_in = details["runDefinition"] or {}, details["ranIn"] or {}
    facts = {
        "experiment": details["experiment"],
        "owner": details.get("owner"),
        "parent": details["parentRunId"],
        "command": definition and (definition["command"] or " ".join([definition["script"], *definition["arguments"]])),
        "ranks": definition.get("ranks"),
        "image": ran_in and (ran_in["image"] or "none: on the host"),
        "python": ran_in.get("python"),
        "started": details["startTimeUtc"],
        "ended": details["endTimeUtc"],
        "folder": details["folder"],
    }
    sections: dict[str, list[tuple[object, ...]]] = {
        "Run": [(name, value) for name, value in facts.items() if value],
        "Tags": list(details["tags"].items()),
        "Properties": list(details["properties"].items()),
        "Data": [
            (each["name"], each["mode"], ", ".join(each["paths"]))
            for each in details["inputDatasets"] + details["outputDatasets"]
        ],
        **_children(run),
        "Metrics": _last_values(logged),
        "Files": [(name,) for name in files],
        "Not kept": [(name,) for name in details.get("unkeptFiles", ())],
        "Warnings": [(warning["message"],) for warning in details["warnings"]],
    }
    for title, rows in sections.items():
        if rows:
            print(title)
            print_table(rows, indent="  ")
        if title == "Metrics":
            print_charts({name: logged.curves[name] for name in metric or logged.curves}, everything=bool(metric))


def _children(run: Run) -> dict[str, list[tuple[object, ...]]]:
    from estimators.runs.wording import brief
    from estimators.tuning.run import HyperDriveRun

    if not isinstance(run, HyperDriveRun):
        return {"Children": [(child.id, child.get_status()) for child in run.get_children()]}
    trials: list[tuple[object, ...]] = [
        (each.id, each.status, "" if each.best is None else brief(each.best), brief(dict(each.hyperparameters)))
        for each in run.get_trials()
    ]
    return {f"Trials, best {printable(run.primary_metric)} first": trials}


def _last_values(logged: Logged) -> list[tuple[object, ...]]:
    from estimators.runs.wording import brief

    return [
        (name, brief(value), f"(last of {logged.counts[name]:,})" if logged.counts[name] > 1 else "")
        for name, value in logged.last_values().items()
    ]
