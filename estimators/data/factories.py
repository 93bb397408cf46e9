"""`Dataset.File` and `Dataset.Tabular`, which make datasets."""

from __future__ import annotations

import csv
import os
import re
import tempfile
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from estimators.data.datasets import CLASSES, FileDataset, TabularDataset
from estimators.data.datastore import Datastore, files_in_folder
from estimators.data.references import DataPath, DataReference
from estimators.data.remote import checked_url
from estimators.errors import ConfigurationError, EstimatorWarning
from estimators.runtime import datasets as in_job
from estimators.runtime.columns import DataType
from estimators.runtime.file_lists import joined, matcher, split_pattern
from estimators.runtime.formats import delimited_options, json_lines_options, table_format
from estimators.runtime.tables import read_delimited
from estimators.runtime.values import no_effect, required_name
from estimators.store import kinds
from estimators.store.text_files import find_path

CHECKED_ROWS = 1000
DTYPES = {"i": "long", "u": "long", "f": "float", "b": "bool", "M": "datetime"}


def _kind_of(column: Any) -> str:
    """A column with gaps may hold its booleans or whole numbers as objects. Numbers past 64 bits stay text."""
    from pandas.api.types import infer_dtype

    kind = DTYPES.get(column.dtype.kind) or {"boolean": "bool", "integer": "long"}.get(infer_dtype(column), "string")
    return "string" if kind == "long" and any(not -(2**63) <= int(n) < 2**63 for n in column.dropna()) else kind


def data_path(value: Any, parameter: str) -> DataPath:
    if isinstance(value, Datastore):
        return DataPath(value)
    if isinstance(value, DataReference):
        return DataPath.create_from_data_reference(value)
    if isinstance(value, tuple | list) and len(value) == 2 and isinstance(value[0], Datastore):
        return DataPath(*value)
    if not isinstance(value, DataPath):
        raise ConfigurationError(f"{parameter} cannot be {value!r}.", "Give (datastore, 'path').")
    return value


def make_dataset(kind: str, path: Any, format: dict[str, Any] | None, validate: bool) -> Any:
    sources: list[dict[str, Any]] = []
    workspaces = {}
    for item in in_job.listed_paths(path, Datastore):
        if isinstance(item, str | os.PathLike):
            sources.append({"datastore": None, "path": _path_or_url(kinds.TEXT.check(item, "path"))})
        else:
            on_store = data_path(item, "path")
            workspaces[on_store.datastore.workspace.path] = on_store.datastore.workspace
            sources.append({"datastore": on_store.datastore_name, "path": on_store.path_on_datastore})
    if len(workspaces) > 1:
        raise ConfigurationError("path has datastores of several workspaces.", "Keep to one workspace.")
    dataset = CLASSES[kind](in_job.new_record(kind, sources, format), next(iter(workspaces.values()), None))
    if validate:
        first = dataset._list()[0]
        if format and format["type"] == "delimited" and "://" not in first.origin:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", EstimatorWarning)  # Reading the whole table gives them.
                read_delimited([(first.origin, first.origin)], format, limit=CHECKED_ROWS)
    return dataset


def _path_or_url(text: str) -> str:
    if text.startswith("file://"):
        from urllib.parse import unquote

        text = unquote(text.removeprefix("file://"))
    if "://" in text:
        return checked_url(text)
    if drive := re.match(r"([A-Za-z]):[\\/]", text):
        under_wsl = f"/mnt/{drive[1].lower()}/" + text[3:].replace("\\", "/")
        if not os.path.exists(split_pattern(under_wsl)[0]):
            raise ConfigurationError(f"{text} is a Windows path.", f"Give a path on this machine, as in {under_wsl}.")
        return under_wsl
    return str(find_path(text, Path.cwd()))


class FileDatasetFactory:
    @staticmethod
    def from_files(
        path: Any, validate: bool = True, partition_format: str | None = None, is_file: bool = False
    ) -> FileDataset:
        """`path` is a local path, a URL, (datastore, path), or a list of them. `*`, `?` and `**` are wildcards."""
        no_effect(partition_format=partition_format)
        return make_dataset("file", path, None, validate)  # type: ignore[no-any-return]

    @staticmethod
    def upload_directory(
        src_dir: str | os.PathLike[str],
        target: Any,
        pattern: str | None = None,
        overwrite: bool = False,
        show_progress: bool = True,
    ) -> FileDataset:
        """Upload the files whose path or name fits `pattern`, and return the dataset of `target`."""
        where, fits = data_path(target, "target"), matcher(pattern or "")
        files = {n: path for n, path in files_in_folder(src_dir).items() if fits(n) or fits(os.path.basename(n))}
        if not files:
            raise ConfigurationError(f"No file in {src_dir} fits {pattern!r}.", "The wildcards are *, ? and **.")
        where.datastore._upload(files, where.path_on_datastore, overwrite, show_progress)
        return FileDatasetFactory.from_files(where, validate=False)


class TabularDatasetFactory:
    @staticmethod
    def from_delimited_files(
        path: Any,
        validate: bool = True,
        include_path: bool = False,
        infer_column_types: bool = True,
        set_column_types: Mapping[str, DataType] | None = None,
        separator: str = ",",
        header: Any = True,
        partition_format: str | None = None,
        support_multi_line: bool = False,
        empty_as_string: bool = False,
        encoding: str = "utf8",
        *,
        decimal: str = ".",
        skip_rows: int = 0,
    ) -> TabularDataset:
        """`skip_rows` is the number of lines above the header in each file."""
        format = table_format("delimited", include_path, set_column_types, partition_format) | delimited_options(
            separator, header, infer_column_types, support_multi_line, empty_as_string, encoding, decimal, skip_rows
        )
        return make_dataset("tabular", path, format, validate)  # type: ignore[no-any-return]

    @staticmethod
    def from_parquet_files(
        path: Any,
        validate: bool = True,
        include_path: bool = False,
        set_column_types: Mapping[str, DataType] | None = None,
        partition_format: str | None = None,
    ) -> TabularDataset:
        format = table_format("parquet", include_path, set_column_types, partition_format)
        return make_dataset("tabular", path, format, validate)  # type: ignore[no-any-return]

    @staticmethod
    def from_json_lines_files(
        path: Any,
        validate: bool = True,
        include_path: bool = False,
        set_column_types: Mapping[str, DataType] | None = None,
        partition_format: str | None = None,
        invalid_lines: str = "error",
        encoding: str = "utf8",
    ) -> TabularDataset:
        format = table_format("json_lines", include_path, set_column_types, partition_format)
        format |= json_lines_options(invalid_lines, encoding)
        return make_dataset("tabular", path, format, validate)  # type: ignore[no-any-return]

    @staticmethod
    def register_pandas_dataframe(
        dataframe: Any,
        target: Any,
        name: str,
        description: str | None = None,
        tags: Mapping[str, Any] | None = None,
        show_progress: bool = True,
        row_group_size: int | None = None,
        make_target_path_unique: bool = True,
    ) -> TabularDataset:
        """Store the columns as CSV with their types, which the pandas of any job can read, and register them."""
        no_effect(row_group_size=row_group_size)
        required_name(name, "name")
        if not hasattr(dataframe, "columns") or len(set(map(str, dataframe.columns))) < max(1, len(dataframe.columns)):
            raise ConfigurationError("dataframe cannot be stored.", "Give a DataFrame whose columns have unique names.")
        where = data_path(target, "target")
        folder = joined(where.path_on_datastore, os.urandom(8).hex() if make_target_path_unique else "")
        with tempfile.TemporaryDirectory() as scratch:
            dataframe.to_csv(f"{scratch}/table.csv", index=False, quoting=csv.QUOTE_ALL)
            where.datastore.upload(scratch, folder, overwrite=True, show_progress=show_progress)
        types = {str(column): DataType(_kind_of(values)) for column, values in dataframe.items()}
        format = table_format("delimited", False, types, None) | delimited_options(multi_line=True) | {"exact": True}
        table: TabularDataset = make_dataset("tabular", (where.datastore, joined(folder, "table.csv")), format, False)
        return table.register(where.datastore.workspace, name, description, tags, create_new_version=True)


class Dataset(in_job.Dataset):
    """Makes datasets, through `File` and `Tabular`, and finds registered ones."""

    File = FileDatasetFactory
    Tabular = TabularDatasetFactory
