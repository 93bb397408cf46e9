"""The commands that look at runs and act on them."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from estimators.cli.output import AsJson, print_json, print_table

if TYPE_CHECKING:
    from estimators.runs.workspace import Workspace

RunId = Annotated[str, typer.Argument(metavar="RUN", help="A run's id, or an ending that only its id has.")]


def open_workspace() -> Workspace:
    from estimators.runs.workspace import Workspace

    return Workspace()


def _last(value: Any) -> str:
    if isinstance(value, dict):
        return " ".join(f"{column}={_last(cells)}" for column, cells in value.items())
    last = value[-1] if isinstance(value, list) and value else value
    return f"{last:.6g}" if isinstance(last, float) else str(last)


def runs(
    experiment: Annotated[str | None, typer.Option(help="Only this experiment's runs.")] = None,
    status: Annotated[str | None, typer.Option(help="Only runs with this status.")] = None,
    limit: Annotated[int | None, typer.Option(min=1, help="Only the newest so many.")] = None,
    as_json: AsJson = False,
) -> None:
    """List runs, newest first."""
    from estimators.runs.record import utc_text

    found = open_workspace().list_runs(experiment, status=status, limit=limit)
    if as_json:
        print_json(
            [each._asdict() | {"created": utc_text(each.created), "ended": utc_text(each.ended)} for each in found]
        )
    elif found:
        rows = [
            (each.id, each.status, str(utc_text(each.created))[:19].replace("T", " "), _brief(each.metrics))
            for each in found
        ]
        print_table([("RUN", "STATUS", "CREATED (UTC)", "LAST METRICS"), *rows])
    else:
        print("No runs. Start one with: estimators submit FILE")


def _brief(metrics: Mapping[str, Any]) -> str:
    numbers = [f"{name}={_last(value)}" for name, value in metrics.items() if isinstance(value, int | float)]
    return " ".join(numbers[:4] + ["..."] * (len(numbers) > 4))


def show(run_id: RunId, as_json: AsJson = False) -> None:
    """Show a run's status, its cause of failure, its metrics and its files."""
    run = open_workspace().get_run(run_id)
    details, metrics, files = run.get_details(), run.get_metrics(), run.get_file_names()
    if as_json:
        print_json({"id": run.id, **details, "metrics": metrics, "files": files})
        return
    print(f"{run.id}: {details['status']}")
    if "error" in details:
        print(details["error"]["message"])
    definition, ran_in = details["runDefinition"] or {}, details["ranIn"] or {}
    facts = {
        "experiment": details["experiment"],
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
        "Children": [(child.id, child.get_status()) for child in run.get_children()],
        "Metrics": [
            (name, _last(value), f"(last of {len(value)})" if isinstance(value, list) else "")
            for name, value in metrics.items()
        ],
        "Files": [(name,) for name in files],
        "Warnings": [(warning["message"],) for warning in details["warnings"]],
    }
    for title, rows in sections.items():
        if rows:
            print(title)
            print_table(rows, indent="  ")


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
    prefix: Annotated[str | None, typer.Argument(help="A file or folder of the run; by default, all.")] = None,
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
