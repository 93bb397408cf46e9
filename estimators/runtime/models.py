"""Registered models. The class is the same in a job and in the client; the workspace's registry differs.

A registry has `records(name)`, `add(name, fields, files)`, `change(record, changes)` and `remove(record)`.
A record is a model's fields with its `name`, `version`, `created` and the `folder` of its files.
"""

import os
from datetime import datetime, timezone
from pathlib import Path
from typing import Any, Dict, List, Mapping, Optional, Sequence

from .errors import ConfigurationError, WorkspaceError, nearest_hint
from .file_lists import files_at, inner_name, is_under, names_in, put_files
from .values import has_all, names_of, no_effect, refuse_overwriting, required_name, texts

Record = Dict[str, Any]
SAMPLES = ("sample_input", "sample_output")


class Model:
    """The newest version that fits all that is given."""

    class Framework:
        CHAINER, CUSTOM, KERAS, MULTI, ONNX = "Chainer", "Custom", "Keras", "Multi", "Onnx"
        PYTORCH, SCIKITLEARN, TENSORFLOW, TFKERAS = "PyTorch", "ScikitLearn", "TensorFlow", "TfKeras"

    def __init__(
        self,
        workspace: Any,
        name: Optional[str] = None,
        id: Optional[str] = None,
        tags: Any = None,
        properties: Any = None,
        version: Any = None,
        run_id: Optional[str] = None,
        model_framework: Optional[str] = None,
        expand: bool = True,
        **kwargs: Any,
    ) -> None:
        no_effect(**kwargs)
        if id:
            name, _, version = str(id).rpartition(":")
        name = required_name(name, "The model's name")
        found = Model.list(workspace, name, tags, properties, run_id, model_framework=model_framework)
        found = [model for model in found if version in (None, "latest") or str(model.version) == str(version)]
        if not found:
            raise _no_such_model(workspace, name)
        self._adopt(workspace, found[0]._record)

    @staticmethod
    def register(
        workspace: Any,
        model_path: Any,
        model_name: str,
        tags: Optional[Mapping[str, Any]] = None,
        properties: Optional[Mapping[str, Any]] = None,
        description: Optional[str] = None,
        datasets: Any = None,
        model_framework: Optional[str] = None,
        model_framework_version: Optional[str] = None,
        child_paths: Optional[Sequence[Any]] = None,
        sample_input_dataset: Any = None,
        sample_output_dataset: Any = None,
        resource_configuration: Any = None,
    ) -> "Model":
        """Copy a file or folder into the next version. `child_paths` picks parts of a folder."""
        no_effect(resource_configuration=resource_configuration)
        top = os.path.basename(os.path.abspath(str(model_path)))
        files = files_at(model_path, top, "model_path")
        if child_paths:
            files = {name: files[name] for child in child_paths for name in _part(files, model_path, top, child)}
        samples = (sample_input_dataset, sample_output_dataset)
        fields = describe(tags, properties, description, datasets, model_framework, model_framework_version, samples)
        return register(workspace, model_name, fields, files)

    @staticmethod
    def get_model_path(model_name: str, version: Any = None, _workspace: Any = None) -> str:
        """The registered file or folder itself. Do not change it."""
        return Model(_workspace or _own_workspace(), model_name, version=version)._path()

    @property
    def url(self) -> str:
        return Path(self._record["folder"], self._record["top"]).as_uri()

    @property
    def run(self) -> Any:
        return self.run_id and self.workspace.get_run(self.run_id)

    @property
    def datasets(self) -> Dict[str, List[Any]]:
        """The datasets that it was registered with, by scenario."""
        found: Dict[str, List[Any]] = {}
        for scenario, dataset in self._record["datasets"]:
            found.setdefault(scenario, []).append(self.workspace._datasets.revive(dataset))
        return found

    def download(self, target_dir: Any = ".", exist_ok: bool = False, exists_ok: Optional[bool] = None) -> str:
        """Return the path of the copy."""
        path = self._path()
        top = os.path.basename(path)
        put_files(files_at(path, top, "The model"), os.fspath(target_dir), bool(exist_ok or exists_ok), "exist_ok")
        return os.path.join(target_dir, top)

    def add_tags(self, tags: Mapping[str, Any]) -> None:
        self.update_tags_properties(add_tags=tags)

    def remove_tags(self, tags: Sequence[str]) -> None:
        self.update_tags_properties(remove_tags=tags)

    def add_properties(self, properties: Mapping[str, Any]) -> None:
        self.update_tags_properties(add_properties=properties)

    def update_tags_properties(self, add_tags: Any = None, remove_tags: Any = None, add_properties: Any = None) -> None:
        now, added = self._current(), texts(add_properties, "properties")
        refuse_overwriting(now["properties"], added)
        tags = {**now["tags"], **texts(add_tags, "tags")}
        tags = {key: value for key, value in tags.items() if key not in names_of(remove_tags)}
        self._change({"tags": tags, "properties": {**now["properties"], **added}})

    def add_dataset_references(self, datasets: Any) -> None:
        self._change({"datasets": [*self._current()["datasets"], *_references(datasets)]})

    def update(
        self,
        tags: Optional[Mapping[str, Any]] = None,
        description: Optional[str] = None,
        sample_input_dataset: Any = None,
        sample_output_dataset: Any = None,
        resource_configuration: Any = None,
    ) -> None:
        """`tags` replaces all the tags."""
        no_effect(resource_configuration=resource_configuration)
        samples = _references(None, (sample_input_dataset, sample_output_dataset))
        others = [pair for pair in self._current()["datasets"] if pair[0] not in dict(samples)]
        changes: Record = {"datasets": others + samples}
        if tags is not None:
            changes["tags"] = texts(tags, "tags")
        if description is not None:
            changes["description"] = str(description)
        self._change(changes)

    def delete(self) -> None:
        """Remove this version and its files. Its number is not used again."""
        self.workspace._models.remove(self._record)

    def serialize(self) -> Dict[str, Any]:
        names = ("id", "name", "version", "description", "tags", "properties")
        more = {"framework": self.model_framework, "frameworkVersion": self.model_framework_version}
        more.update(createdTime=self.created_time.isoformat(), runId=self.run_id, experimentName=self.experiment_name)
        return {**{name: getattr(self, name) for name in names}, **more}

    def __repr__(self) -> str:
        return f"Model(name={self.name!r}, version={self.version}, tags={self.tags}, properties={self.properties})"

    def _adopt(self, workspace: Any, record: Record) -> "Model":
        self.workspace, self._record = workspace, record
        self.name, self.version, self.description = record["name"], record["version"], record["description"]
        self.id = f"{self.name}:{self.version}"
        self.tags, self.properties = dict(record["tags"]), dict(record["properties"])
        self.model_framework, self.model_framework_version = record["framework"], record["framework_version"]
        self.run_id, self.experiment_name = record.get("run_id"), record.get("experiment_name")
        self.created_time = datetime.fromtimestamp(record["created"], timezone.utc)
        return self

    def _current(self) -> Record:
        return Model(self.workspace, id=self.id)._record

    def _change(self, changes: Record) -> None:
        self._adopt(self.workspace, self.workspace._models.change(self._record, changes))

    def _path(self) -> str:
        path = os.path.join(self._record["folder"], self._record["top"])
        if not names_in(path):
            raise WorkspaceError(f"The files of the model {self.id} are gone from {path}.", "Register it again.")
        return str(path)

    @staticmethod
    def list(
        workspace: Any,
        name: Optional[str] = None,
        tags: Any = None,
        properties: Any = None,
        run_id: Optional[str] = None,
        latest: bool = False,
        dataset_id: Optional[str] = None,
        expand: bool = True,
        page_count: int = 255,
        model_framework: Optional[str] = None,
    ) -> "List[Model]":
        """Newest first. With `latest`, only the newest match of each name."""
        found = [
            Model.__new__(Model)._adopt(workspace, record)
            for record in _registry(workspace).records(name)
            if has_all(record["tags"], tags)
            and has_all(record["properties"], properties)
            and run_id in (None, record.get("run_id"))
            and model_framework in (None, record["framework"])
            and dataset_id in (None, *(dataset["id"] for _, dataset in record["datasets"]))
        ]
        found.sort(key=lambda model: model.version)
        found = [*{model.name: model for model in found}.values()] if latest else found
        return sorted(found, key=lambda model: model.version if name else model._record["created"], reverse=True)


def describe(
    tags: Any, properties: Any, description: Any, datasets: Any, framework: Any, version: Any, samples: Sequence[Any]
) -> Record:
    """A new model's fields, checked."""
    return {
        "tags": texts(tags, "tags"),
        "properties": texts(properties, "properties"),
        "datasets": _references(datasets, samples),
        **texts({"description": description, "framework": framework, "framework_version": version}, "The model"),
    }


def register(workspace: Any, name: str, fields: Record, files: Mapping[str, str]) -> Model:
    top = next(iter(files)).split("/")[0]
    record = _registry(workspace).add(required_name(name, "model_name"), {**fields, "top": top}, files)
    return Model.__new__(Model)._adopt(workspace, record)


def _registry(workspace: Any) -> Any:
    if not hasattr(workspace, "_models"):
        raise ConfigurationError(f"workspace cannot be {workspace!r}.", "Give a Workspace.")
    return workspace._models


def _own_workspace() -> Any:
    """A job's, or else the client's default. Either way it is what `estimators.Workspace` gives."""
    return __import__(__name__.split(".")[0]).Workspace.from_config()


def _references(datasets: Any, samples: Sequence[Any] = ()) -> List[Any]:
    try:
        pairs = [*(datasets or ()), *(pair for pair in zip(SAMPLES, samples) if pair[1] is not None)]
        return [[str(scenario), dataset._to_record()] for scenario, dataset in pairs]
    except (TypeError, ValueError, AttributeError):
        hint = "Give pairs such as [('training', dataset)]."
        raise ConfigurationError(f"datasets cannot be {datasets!r}.", hint) from None


def _part(files: Mapping[str, str], model_path: Any, top: str, child: Any) -> List[str]:
    root, path = os.path.abspath(model_path), os.path.abspath(child)
    inner = inner_name(os.path.relpath(path, root) if is_under(path, root) else child, "child_paths")
    names = [name for name in files if is_under(name, f"{top}/{inner}")]
    if not names:
        raise ConfigurationError(f"child_paths: {str(child)!r} is not in {root}.", "Name files inside model_path.")
    return names


def _no_such_model(workspace: Any, name: str) -> WorkspaceError:
    versions = [str(record["version"]) for record in workspace._models.records(name)]
    if versions:
        return WorkspaceError(f"No version of the model {name!r} fits.", f"Its versions are {', '.join(versions)}.")
    names = sorted({record["name"] for record in workspace._models.records(None)})
    return WorkspaceError(f"There is no model {name!r}.", nearest_hint(name, names) if names else "None is registered.")
