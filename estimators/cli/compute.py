"""`estimators compute`: add, list, check and remove the targets of a workspace."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, Any

import typer

from estimators.cli.options import ALL_WORDS, open_workspace
from estimators.cli.output import AsJson, print_json, print_table
from estimators.errors import ConfigurationError, nearest_hint

if TYPE_CHECKING:
    from estimators.config.targets import ComputeTarget

app = typer.Typer(help="Add, list, check and remove compute targets.", no_args_is_help=True, rich_markup_mode=None)
Name = Annotated[str, typer.Argument(metavar="NAME")]
# A repeated option names one item.
SINGULARS = {
    "host": "hosts",
    "option": "options",
    "datastore": "datastores",
    "toleration": "tolerations",
    "pod_resource": "pod_resources",
}


@app.command(context_settings=ALL_WORDS)
def add(
    context: typer.Context,
    kind: Annotated[str, typer.Argument(metavar="KIND", help="ssh, slurm, kubernetes or local.")],
    name: Annotated[str | None, typer.Argument(metavar="NAME [--OPTION VALUE]...")] = None,
) -> None:
    """Add a target, or replace the one of that name. With no NAME, list the options of that KIND.

    \b
    estimators compute add ssh lab --host gpu1 --host gpu2
    estimators compute add slurm hpc --login me@hpc.example --partition gpu
    estimators compute add kubernetes k8s --image-repository registry.example/ml --volume-claim runs
    """
    from estimators.config.targets import CLASSES

    if kind not in CLASSES:
        raise ConfigurationError(
            f"There is no kind of target {kind!r}.", f"Give one of {', '.join(CLASSES)}, then a name."
        )
    fields = {key: field for key, field in CLASSES[kind].fields().items() if key != "name"}
    if name is None:
        plurals = {plural: singular for singular, plural in SINGULARS.items()}
        print_table(
            (f"--{plurals.get(key, key).replace('_', '-')}", field.description) for key, field in fields.items()
        )
        return
    CLASSES[kind](name, **_parse(context.args, fields, kind)).register(open_workspace())
    print(f"Added {name}. Try it with: estimators compute check {name}")


@app.command("list")
def list_targets(as_json: AsJson = False) -> None:
    """List the targets."""
    from estimators.config.targets import ComputeTarget, LocalCompute

    targets = [LocalCompute("local"), *ComputeTarget.list(open_workspace())]
    if as_json:
        print_json([target.to_dict() for target in targets])
    else:
        print_table([("NAME", "KIND", "WHERE"), *((each.name, each.KIND, _where(each)) for each in targets)])


@app.command()
def check(name: Name, as_json: AsJson = False) -> None:
    """Log in, and check that the target can take a job. Nothing is sent."""
    from estimators.config.targets import ComputeTarget
    from estimators.planning.target_check import check_target

    findings = check_target(ComputeTarget.get(open_workspace(), name))
    if as_json:
        print_json({"name": name, "findings": findings})
    else:
        print("\n  ".join([f"{name} is ready.", *findings]))


@app.command()
def remove(name: Name) -> None:
    """Forget a target. Its runs go on, and its machines keep their cache folder."""
    from estimators.store import target_records

    target_records.remove(open_workspace().store, name)
    print(f"Removed {name}.")


def _parse(words: list[str], fields: dict[str, Any], kind: str) -> dict[str, Any]:
    values: dict[str, Any] = {}
    waiting = list(reversed(words))
    while waiting:
        option, has_value, value = waiting.pop().partition("=")
        key = option.removeprefix("--").replace("-", "_")
        key = SINGULARS.get(key, key)
        if not option.startswith("--") or key not in fields:
            hint = nearest_hint(key, fields, f"`estimators compute add {kind}` lists them.")
            raise ConfigurationError(f"A {kind} target has no option {option}.", hint)
        default = fields[key].default
        if not has_value and isinstance(default, bool):
            values[key] = True
            continue
        if not has_value:
            if not waiting:
                raise ConfigurationError(f"{option} needs a value.", fields[key].description)
            value = waiting.pop()
        if isinstance(default, list):
            values.setdefault(key, []).extend(value.split(",") if key == "hosts" else [value])
        elif isinstance(default, dict):
            if "=" not in value:
                raise ConfigurationError(f"{option} cannot be {value!r}.", "Give NAME=VALUE.")
            values.setdefault(key, {}).update([value.split("=", 1)])
        else:
            values[key] = value
    return values


def _where(target: ComputeTarget) -> str:
    fields = target.to_dict()
    parts = [
        ", ".join(fields.get("hosts", ())),
        *(fields.get(key) for key in ("login", "partition", "context", "namespace")),
    ]
    return " ".join(filter(None, parts)) or ("the current context" if target.KIND == "kubernetes" else "this machine")
