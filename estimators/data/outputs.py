"""A folder that a job fills, and that can become a dataset."""

from __future__ import annotations

import copy
import os
from collections.abc import Mapping, Sequence
from typing import Any

from estimators.config.data import DataEntry, DataItem
from estimators.data.datasets import CLASSES, DatasetConsumptionConfig, StoredDataset
from estimators.data.datastore import Datastore
from estimators.data.factories import data_path
from estimators.data.references import DataPath, variable_name
from estimators.errors import ConfigurationError
from estimators.job import RUN_ID_MARK
from estimators.runtime.datasets import new_record
from estimators.runtime.file_lists import joined
from estimators.runtime.formats import delimited_options, table_format
from estimators.runtime.values import no_effect, required_name, texts
from estimators.store import kinds

DEFAULT_PATH = f"dataset/{RUN_ID_MARK}/{{output-name}}"


class OutputFileDatasetConfig(DataItem):
    """`destination` is (datastore, path), by default dataset/{run-id}/{output-name} on the default datastore.

    `source` is where the job writes, if it must be a certain path.
    """

    def __init__(
        self,
        name: str | None = None,
        destination: Any = None,
        source: str | None = None,
        partition_format: str | None = None,
    ) -> None:
        no_effect(partition_format=partition_format)
        self.name = variable_name(name or f"output_{os.urandom(4).hex()}", "The output's name")
        self.destination = None if destination is None else data_path(destination, "destination")
        self.source = kinds.TEXT.or_none().check(source, "source")
        self.mode, self.overwrite = "mount", False
        self.source_globs: list[str] = []
        self.registration: dict[str, Any] | None = None
        self._format: dict[str, Any] | None = None
        self._glob = ""
        # Shared with the tables that are read from it.
        self._runs: list[Any] = []

    def as_mount(self, disable_metadata_cache: bool = False) -> OutputFileDatasetConfig:
        """A local destination is written as the job goes, and a remote one when it has ended."""
        self.mode = "mount"
        return self

    def as_upload(self, overwrite: bool = False, source_globs: Sequence[str] | None = None) -> OutputFileDatasetConfig:
        """The files, or those that fit `source_globs`, are copied when the job has ended."""
        self.mode, self.overwrite = "upload", kinds.FLAG.check(overwrite, "overwrite")
        self.source_globs = kinds.TEXTS.check(source_globs or [], "source_globs")
        return self

    def register_on_complete(
        self, name: str, description: str | None = None, tags: Mapping[str, Any] | None = None
    ) -> OutputFileDatasetConfig:
        notes = texts({"description": description}, "description")
        self.registration = {"name": required_name(name, "name"), "tags": texts(tags, "tags"), **notes}
        return self

    def read_delimited_files(
        self,
        include_path: bool = False,
        separator: str = ",",
        header: Any = True,
        partition_format: str | None = None,
        path_glob: str | None = None,
        set_column_types: Any = None,
    ) -> OutputFileDatasetConfig:
        """The same output, as a table."""
        format = table_format("delimited", include_path, set_column_types, partition_format)
        return self._as_table(format | delimited_options(separator, header), path_glob)

    def read_parquet_files(
        self,
        include_path: bool = False,
        partition_format: str | None = None,
        path_glob: str | None = None,
        set_column_types: Any = None,
    ) -> OutputFileDatasetConfig:
        return self._as_table(table_format("parquet", include_path, set_column_types, partition_format), path_glob)

    def as_input(self, name: str | None = None) -> DatasetConsumptionConfig:
        """What the last run that was given this output wrote. That run must have completed."""
        if not self._runs or self._runs[-1].get_status() != "Completed":
            hint = "Submit the run that writes it, and wait_for_completion() first."
            raise ConfigurationError(f"No run has completed the output {self.name!r}.", hint)
        run = self._runs[-1]
        dataset = self.dataset(run.experiment.workspace, run.id)
        return DatasetConsumptionConfig(name or self.name, dataset, "direct" if self._format else "mount")

    def given_to(self, run: Any) -> None:
        self._runs.append(run)

    def folder(self, workspace: Any, run_id: str = RUN_ID_MARK) -> DataPath:
        given = self.destination or DataPath(Datastore(workspace))
        path = (given.path_on_datastore or DEFAULT_PATH).replace("{output-name}", self.name)
        return DataPath(given.datastore, path.replace(RUN_ID_MARK, run_id))

    def dataset(self, workspace: Any, run_id: str = RUN_ID_MARK) -> StoredDataset:
        folder, kind = self.folder(workspace, run_id), "tabular" if self._format else "file"
        source = {"datastore": folder.datastore_name, "path": joined(folder.path_on_datastore, self._glob)}
        return CLASSES[kind](new_record(kind, [source], self._format), folder.datastore.workspace)

    def to_entry(self) -> DataEntry:
        notes = self.registration or {}
        if self._format or self.source_globs or notes.get("tags") or notes.get("description"):
            hint = "A file cannot give an output a table's format, source_globs, tags or a description."
            raise ConfigurationError(f"The output {self.name!r} cannot be saved in a file.", hint)
        where = self.destination
        return DataEntry(
            output=self.name,
            datastore=where and where.datastore_name,
            path=where and where.path_on_datastore,
            register=notes.get("name"),
            mode=self.mode,
            path_on_compute=self.source,
            overwrite=self.overwrite,
        )

    def __repr__(self) -> str:
        return f"${self.name}"

    def _as_table(self, format: dict[str, Any], path_glob: str | None) -> OutputFileDatasetConfig:
        table = copy.copy(self)
        table._format, table._glob = format, (path_glob or "").lstrip("/")
        return table
