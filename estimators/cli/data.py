"""`estimators data`: register data under a name, and list it."""

from __future__ import annotations

from typing import Annotated, Any

import typer

from estimators.cli.options import open_workspace
from estimators.cli.output import AsJson, print_json, print_table
from estimators.errors import ConfigurationError

app = typer.Typer(help="Register and list datasets and datastores.", no_args_is_help=True, rich_markup_mode=None)
TABLE_ENDINGS = (".csv", ".tsv", ".parquet", ".jsonl")


@app.command()
def add(
    name: Annotated[str, typer.Argument(metavar="NAME")],
    path: Annotated[str, typer.Argument(metavar="PATH_OR_URL", help="A file, a folder, a pattern or a URL.")],
    datastore: Annotated[str | None, typer.Option(help="The datastore that PATH is on.")] = None,
    table: Annotated[
        bool | None, typer.Option("--table/--files", help="By default .csv, .tsv, .parquet and .jsonl are tables.")
    ] = None,
    separator: Annotated[str | None, typer.Option(help="A table's separator.")] = None,
    encoding: Annotated[str | None, typer.Option(help="A table's encoding.")] = None,
    decimal: Annotated[str | None, typer.Option(help="A table's decimal mark.")] = None,
    skip_rows: Annotated[int | None, typer.Option(help="Lines above a table's header.")] = None,
    description: Annotated[str | None, typer.Option()] = None,
    as_json: AsJson = False,
) -> None:
    """Register files or a table. Another path under the same name is its next version. Nothing is copied."""
    from estimators.data.datastore import Datastore
    from estimators.data.factories import Dataset

    workspace = open_workspace()
    source = (Datastore(workspace, datastore), path) if datastore else path
    ending = next((each for each in TABLE_ENDINGS if path.lower().removesuffix(".gz").endswith(each)), None)
    given = {"separator": separator, "encoding": encoding, "decimal": decimal, "skip_rows": skip_rows}
    options: dict[str, Any] = {key: value for key, value in given.items() if value is not None}
    is_table = bool(ending or options) if table is None else table
    readers = {".parquet": Dataset.Tabular.from_parquet_files, ".jsonl": Dataset.Tabular.from_json_lines_files}
    dataset: Any
    if is_table and ending not in readers:
        options.setdefault("separator", "\t" if ending == ".tsv" else ",")
        dataset = Dataset.Tabular.from_delimited_files(source, **options)
    elif options:
        option = next(iter(options)).replace("_", "-")
        raise ConfigurationError(f"--{option} is for delimited tables only.", "Leave it out.")
    else:
        dataset = readers[ending](source) if is_table and ending else Dataset.File.from_files(source)
    facts = _facts(dataset.register(workspace, name, description, create_new_version=True))
    if as_json:
        print_json(facts)
    else:
        print(f"{name}, version {facts['version']}: {facts['kind']} dataset at {', '.join(facts['paths'])}")


@app.command("list")
def list_data(as_json: AsJson = False) -> None:
    """List each dataset's newest version, and the datastores."""
    workspace = open_workspace()
    datasets = [_facts(dataset) for dataset in workspace.datasets.values()]
    default = workspace.get_default_datastore().name
    stores = [
        {"name": name, "type": store.datastore_type, "url": store.url, "default": name == default}
        for name, store in workspace.datastores.items()
    ]
    if as_json:
        print_json({"datasets": datasets, "datastores": stores})
        return
    rows = [(each["name"], each["version"], each["kind"], ", ".join(each["paths"])) for each in datasets]
    if rows:
        print_table([("DATASET", "VERSION", "KIND", "PATH"), *rows])
    else:
        print("No datasets. Add one with: estimators data add NAME PATH_OR_URL")
    print()
    lines = [(f"{each['name']}{' (default)' if each['default'] else ''}", each["type"], each["url"]) for each in stores]
    print_table([("DATASTORE", "TYPE", "PATH"), *lines])


def _facts(dataset: Any) -> dict[str, Any]:
    record = dataset._to_record()
    paths = [":".join(filter(None, [source["datastore"], source["path"]])) for source in record["sources"]]
    return {key: record[key] for key in ("name", "version", "id", "kind", "description", "tags")} | {"paths": paths}
