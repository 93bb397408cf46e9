"""Data as a run configuration names it. The objects that reach it are in `estimators.data`."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

from estimators.config.section import Field, Section
from estimators.errors import ConfigurationError
from estimators.store import kinds

MODE = kinds.one_of("mount", "download", "upload", "direct")
TEXT = kinds.SCALAR.or_none()


class DataItem:
    """What may stand among a script's arguments, or in `inputs`, for some data."""

    def to_entry(self) -> DataEntry:
        """The same data, as a file says it."""
        raise NotImplementedError

    def given_to(self, run: Any) -> None:
        """Called when a run has been submitted with this data."""


class DataEntry(Section, DataItem):
    """Data in a file. It is looked up in the workspace at submission."""

    SUBJECTS = ("dataset", "dataset_id", "run", "output")

    path = Field(TEXT, None, "A file, folder or URL; or a path inside the datastore or the run.")
    dataset = Field(TEXT, None, "A registered dataset.")
    version = Field(TEXT, None, "The dataset's version; by default the newest at submission.")
    dataset_id = Field(TEXT, None, "A registered dataset, by its id.")
    datastore = Field(TEXT, None, "A registered datastore.")
    run = Field(TEXT, None, "A finished run, for its outputs/.")
    output = Field(TEXT, None, "The name of a folder for the job to fill.")
    register = Field(TEXT, None, "The dataset that the output becomes when the run completes.")
    name = Field(TEXT, None, "Its name in run.input_datasets.")
    mode = Field(MODE.or_none(), None, "How the job gets it.")
    path_on_compute = Field(TEXT, None, "Where the job finds it.")
    overwrite = Field(kinds.FLAG, False, "Let an upload replace files.")

    def __init__(self, **values: Any) -> None:
        for name, value in values.items():
            if value not in (None, False, ""):
                setattr(self, name, value)

    @property
    def subject(self) -> str:
        """The key that says what kind of data this is."""
        return next((name for name in (*self.SUBJECTS, "datastore") if getattr(self, name)), "path")

    def check(self) -> None:
        allowed = {
            "dataset": ("version",),
            "dataset_id": (),
            "run": ("path",),
            "output": ("datastore", "path", "register", "overwrite"),
            "datastore": ("path", "overwrite"),
            "path": (),
        }[self.subject]
        if not getattr(self, self.subject):
            raise ConfigurationError("the entry names no data.", "Give path, dataset, datastore, run or output.")
        if others := vars(self).keys() - {self.subject, *allowed, "name", "mode", "path_on_compute"}:
            raise ConfigurationError(f"{min(others)} cannot go with {self.subject}.", "Leave one of them out.")

    def to_entry(self) -> DataEntry:
        return self

    def __eq__(self, other: object) -> bool:
        return isinstance(other, DataEntry) and vars(self) == vars(other)


class DataReferenceConfiguration(Section):
    """A value of `RunConfiguration.data_references`, whose key is its name."""

    data_store_name = Field(TEXT, None, "A registered datastore; by default the workspace's default.")
    path_on_data_store = Field(TEXT, None, "A path inside it.")
    mode = Field(kinds.one_of("mount", "download", "upload"), "mount", "How the job gets it.")
    path_on_compute = Field(TEXT, None, "Where the job finds it.")
    overwrite = Field(kinds.FLAG, False, "Let an upload replace files.")

    def __init__(
        self,
        datastore_name: str | None = None,
        mode: str = "mount",
        path_on_datastore: str | None = None,
        path_on_compute: str | None = None,
        overwrite: bool = False,
    ) -> None:
        self.data_store_name, self.path_on_data_store = datastore_name, path_on_datastore
        self.mode, self.path_on_compute, self.overwrite = mode, path_on_compute, overwrite


def _schema(cls: type[Section]) -> dict[str, Any]:
    properties = {field.key: {"description": field.description, **field.kind.schema} for field in cls.fields().values()}
    return {"type": "object", "properties": properties, "additionalProperties": False}


def _input(value: Any) -> Any:
    kinds.require(isinstance(value, DataItem | os.PathLike))
    return value


def _checkpoint(value: Any) -> Any:
    from estimators.runtime.run import Run

    return value if isinstance(value, DataItem | Run) else kinds.TEXT.convert(value)


def _datastore_name(value: Any) -> str:
    kinds.require(isinstance(value, str) or hasattr(value, "datastore_type"))
    return kinds.TEXT.convert(getattr(value, "name", value))


def _by_name(item: kinds.Kind[Any], example: str) -> kinds.Kind[dict[str, Any]]:
    def convert(value: Any) -> dict[str, Any]:
        kinds.require(isinstance(value, Mapping))
        return {kinds.SCALAR.convert(name): item.convert(each) for name, each in value.items()}

    return kinds.Kind(f"a dict such as {example}", convert, {"type": "object", "additionalProperties": item.schema})


ENTRY_SCHEMA = _schema(DataEntry)
INPUT = kinds.Kind("a data object or a pathlib.Path", _input, ENTRY_SCHEMA)
INPUTS = kinds.list_of(INPUT, "[dataset.as_named_input('train'), datastore.path('raw'), pathlib.Path('data')]")
NAMED_DATA = _by_name(INPUT, "{'train': dataset.as_mount()}")
REFERENCES = _by_name(
    kinds.Kind("", kinds.instance_of(DataReferenceConfiguration).convert, _schema(DataReferenceConfiguration)),
    "{reference.data_reference_name: reference.to_config()}",
)
CHECKPOINT = kinds.Kind(
    "a folder, a Run or a path on a datastore", _checkpoint, {"anyOf": [{"type": "string"}, ENTRY_SCHEMA]}
)
DATASTORE = kinds.Kind("a Datastore, or its name", _datastore_name, {"type": "string"})
