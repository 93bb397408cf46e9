"""Datastores inside a job, which can read those that are folders on its node, and make datasets of their files."""

import os
from typing import Any, Dict, Optional

from .. import datasets
from ..errors import ConfigurationError, WorkspaceError, nearest_hint
from ..file_lists import inner_name, joined, name_prefix, names_in, put_files, split_pattern
from ..formats import FLAGS, HEADERS, PromoteHeadersBehavior, delimited_options, table_format
from ..values import no_effect

PASS_IT = "Pass datastore.path(...), a dataset or an OutputFileDatasetConfig among the script's arguments."


class Datastore:
    def __init__(self, workspace: Any, name: Optional[str] = None) -> None:
        stores = workspace.manifest.get("datastores", {})
        self.workspace = workspace
        self.name = str(name).lower() if name else workspace.manifest.get("default_datastore")
        if self.name not in stores:
            raise WorkspaceError(f"There is no datastore {self.name!r}.", nearest_hint(str(name), stores, PASS_IT))
        self.datastore_type, self._root = stores[self.name]["type"], stores[self.name]["root"]

    @staticmethod
    def get(workspace: Any, datastore_name: str) -> "Datastore":
        return Datastore(workspace, datastore_name)

    @staticmethod
    def get_default(workspace: Any) -> "Datastore":
        return Datastore(workspace)

    def path(self, path: Optional[str] = None, data_reference_name: Optional[str] = None) -> str:
        if not self._root or not os.path.isdir(self._root):
            raise WorkspaceError(f"This job was not given the datastore {self.name!r}, and cannot reach it.", PASS_IT)
        return joined(self._root, inner_name(path or "", "path"))

    def download(
        self, target_path: Any, prefix: Optional[str] = None, overwrite: bool = False, show_progress: bool = True
    ) -> int:
        root, target, start = self.path(), os.fspath(target_path), name_prefix(prefix)
        names = [name for name in names_in(root) if name.startswith(start)]
        if prefix and not names:
            raise WorkspaceError(f"No file of the datastore {self.name!r} starts with {prefix!r}.", "Check the prefix.")
        wanted = [name for name in names if overwrite or not os.path.lexists(joined(target, name))]
        return len(put_files({name: joined(root, name) for name in wanted}, target))

    def upload(self, *args: Any, **kwargs: Any) -> None:
        raise WorkspaceError("A job cannot upload to a datastore.", f"Write to outputs/. Or: {PASS_IT}")

    upload_files = upload


def _path_of(item: Any) -> str:
    if isinstance(item, Datastore):
        return item.path()
    if isinstance(item, (tuple, list)) and len(item) == 2 and isinstance(item[0], Datastore):
        return item[0].path(item[1])
    if not isinstance(item, (str, os.PathLike)):
        raise ConfigurationError(f"path cannot be {item!r}.", "Give (datastore, 'path').")
    return os.path.expanduser(item)


def _make(kind: str, path: Any, format: Optional[Dict[str, Any]], validate: bool) -> Any:
    sources = []
    for text in map(_path_of, path if isinstance(path, list) else datasets.listed_paths(path, Datastore)):
        if "://" in text:
            raise ConfigurationError(f"A job cannot make a dataset of {text}.", PASS_IT)
        text = os.path.abspath(text)
        sources.append({"datastore": None, "path": text, "root": split_pattern(text)[0]})
    dataset = datasets.KINDS[kind](datasets.new_record(kind, sources, format))
    if validate:
        dataset._list()
    return dataset


def _truth(value: Any) -> bool:
    """Unlike the client, a job takes any value for a flag, such as the None of an argument that was left out."""
    return FLAGS.get(str(value).lower(), bool(value))


def _header(value: Any) -> Any:
    """In a job, a plain number is a flag and not a mode."""
    return value if isinstance(value, PromoteHeadersBehavior) or str(value).lower() in HEADERS else _truth(value)


def _table(kind: str, include_path: Any, types: Any, partition_format: Any) -> Dict[str, Any]:
    return table_format(kind, _truth(include_path), types or None, partition_format or None)


class Dataset(datasets.Dataset):
    class File:
        @staticmethod
        def from_files(path: Any, validate: bool = True, partition_format: Any = None, is_file: bool = False) -> Any:
            no_effect(partition_format=partition_format)
            return _make("file", path, None, validate)

    class Tabular:
        @staticmethod
        def from_delimited_files(
            path: Any,
            validate: bool = True,
            include_path: bool = False,
            infer_column_types: bool = True,
            set_column_types: Any = None,
            separator: str = ",",
            header: Any = True,
            partition_format: Optional[str] = None,
            support_multi_line: bool = False,
            empty_as_string: bool = False,
            encoding: str = "utf8",
            *,
            decimal: str = ".",
            skip_rows: int = 0,
        ) -> Any:
            options = delimited_options(
                separator,
                _header(header),
                _truth(infer_column_types),
                _truth(support_multi_line),
                _truth(empty_as_string),
                encoding or "utf8",
                decimal,
                skip_rows,
            )
            format = {**_table("delimited", include_path, set_column_types, partition_format), **options}
            return _make("tabular", path, format, validate)

        @staticmethod
        def from_parquet_files(
            path: Any,
            validate: bool = True,
            include_path: bool = False,
            set_column_types: Any = None,
            partition_format: Optional[str] = None,
        ) -> Any:
            format = _table("parquet", include_path, set_column_types, partition_format)
            return _make("tabular", path, format, validate)
