"""Paths on a datastore, and how a job gets them."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from estimators.config.data import DataEntry, DataItem, DataReferenceConfiguration
from estimators.errors import ConfigurationError
from estimators.runtime.file_lists import inner_name, joined
from estimators.store import kinds
from estimators.store.records import digest

if TYPE_CHECKING:
    from estimators.data.datastore import Datastore

MODES = kinds.one_of("mount", "download", "upload")
PREFIX = "AZUREML_DATAREFERENCE_"


def variable_name(name: object, parameter: str) -> str:
    if not (isinstance(name, str) and name.isascii() and name.isidentifier()):
        raise ConfigurationError(f"{parameter} cannot be {name!r}.", "Use letters, digits and _, and no digit first.")
    return name


def _datastore(value: Any) -> Datastore:
    from estimators.data.datastore import Datastore

    return kinds.instance_of(Datastore).check(value, "datastore")


class DataReference(DataItem):
    """Among a script's arguments it becomes a path. `mount` is writable, and `download` read-only."""

    def __init__(
        self,
        datastore: Datastore,
        data_reference_name: str | None = None,
        path_on_datastore: str | None = None,
        mode: str = "mount",
        path_on_compute: str | None = None,
        overwrite: bool = False,
    ) -> None:
        self.datastore = _datastore(datastore)
        self.path_on_datastore = inner_name(path_on_datastore or "", "The path on the datastore") or None
        self.mode = MODES.check(mode, "mode")
        self.path_on_compute = kinds.TEXT.or_none().check(path_on_compute, "path_on_compute")
        self.overwrite = kinds.FLAG.check(overwrite, "overwrite")
        own = datastore.name.replace("-", "_")
        if path_on_datastore:
            own += f"_{digest(self.path_on_datastore)[:8]}"
        self.data_reference_name = data_reference_name or own
        variable_name(PREFIX + str(self.data_reference_name), "The variable of data_reference_name")

    @staticmethod
    def create(
        data_reference_name: str | None = None, datapath: DataPath | None = None, datapath_compute_binding: Any = None
    ) -> DataReference:
        path = kinds.instance_of(DataPath).check(datapath, "datapath")
        return path.create_data_reference(data_reference_name, datapath_compute_binding)

    def path(self, path: str | None = None, data_reference_name: str | None = None) -> DataReference:
        """A path below this one."""
        below = joined(self.path_on_datastore or "", inner_name(path or "", "path"))
        return DataReference(
            self.datastore, data_reference_name, below, self.mode, self.path_on_compute, self.overwrite
        )

    def as_mount(self) -> DataReference:
        return self._as("mount", None, False)

    def as_download(self, path_on_compute: str | None = None, overwrite: bool = False) -> DataReference:
        return self._as("download", path_on_compute, overwrite)

    def as_upload(self, path_on_compute: str | None = None, overwrite: bool = False) -> DataReference:
        """An empty folder, whose files are copied here when the job has ended."""
        return self._as("upload", path_on_compute, overwrite)

    def to_config(self) -> DataReferenceConfiguration:
        where = (self.path_on_datastore, self.path_on_compute)
        return DataReferenceConfiguration(self.datastore.name, self.mode, *where, self.overwrite)

    def to_entry(self) -> DataEntry:
        how = {"mode": self.mode, "path_on_compute": self.path_on_compute, "overwrite": self.overwrite}
        return DataEntry(
            datastore=self.datastore.name, path=self.path_on_datastore, name=self.data_reference_name, **how
        )

    def __repr__(self) -> str:
        """The variable that holds its path in a job that was given it."""
        return f"${PREFIX}{self.data_reference_name}"

    def _as(self, mode: str, path_on_compute: str | None, overwrite: bool) -> DataReference:
        name, path = self.data_reference_name, self.path_on_datastore
        return DataReference(self.datastore, name, path, mode, path_on_compute, overwrite)


class DataPath(DataItem):
    """A path on a datastore. It may have wildcards where it makes a dataset."""

    def __init__(
        self, datastore: Datastore | None = None, path_on_datastore: str | None = None, name: str | None = None
    ) -> None:
        self.datastore = _datastore(datastore)
        self.path_on_datastore = inner_name(path_on_datastore or "", "path_on_datastore")
        self._name = name

    @property
    def datastore_name(self) -> str:
        return self.datastore.name

    @staticmethod
    def create_from_data_reference(data_reference: DataReference) -> DataPath:
        reference = kinds.instance_of(DataReference).check(data_reference, "data_reference")
        return DataPath(reference.datastore, reference.path_on_datastore, reference.data_reference_name)

    def create_data_reference(
        self, data_reference_name: str | None = None, datapath_compute_binding: Any = None
    ) -> DataReference:
        """The binding is any object with `mode`, `path_on_compute` and `overwrite`."""
        names = ("mode", "path_on_compute", "overwrite") if datapath_compute_binding else ()
        how = {name: getattr(datapath_compute_binding, name) for name in names}
        return DataReference(self.datastore, data_reference_name or self._name, self.path_on_datastore, **how)

    def to_entry(self) -> DataEntry:
        return self.create_data_reference().to_entry()

    def __repr__(self) -> str:
        return f"DataPath({self.datastore_name!r}, {self.path_on_datastore!r})"
