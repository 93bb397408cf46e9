"""The workspace as a job sees it: a manifest that was staged at the start, and the job's own journal."""

import json
import os
import time
from typing import Any, Dict, List, Mapping, NamedTuple, Optional

from .datasets import KINDS, AbstractDataset
from .errors import WorkspaceError, nearest_hint
from .file_lists import put_files
from .models import Model, Record
from .run import MANIFEST_FILE, MODELS, Run
from .sdk_names import CloudFacts
from .secrets import JobVault


class Experiment(NamedTuple):
    name: str
    workspace: "Workspace"


class Named(Dict[str, Any]):
    """A dict that answers a wrong name with the right ones."""

    def __missing__(self, name: str) -> Any:
        hint = nearest_hint(str(name), self) if self else "The job has none: see `inputs` and `as_named_input`."
        raise KeyError(f"{name!r}. {hint}")


class Workspace(CloudFacts):
    def __init__(self, job: Run) -> None:
        with open(job._folder.file(MANIFEST_FILE), encoding="utf-8") as file:
            self.manifest = json.load(file)
        self.name = self.manifest["workspace"]
        self.experiment = Experiment(self.manifest["experiment"], self)
        self._job = job
        self._models = _Models(job, self.manifest["models"])
        self._datasets = _Datasets(self)

    @staticmethod
    def from_config(*args: Any, **kwargs: Any) -> "Workspace":
        """The job's own."""
        return Run.get_context().experiment.workspace  # type: ignore[no-any-return]

    @property
    def models(self) -> Mapping[str, Model]:
        return Named((model.name, model) for model in Model.list(self, latest=True))

    @property
    def datasets(self) -> Mapping[str, AbstractDataset]:
        return Named(self._datasets.newest())

    def get_run(self, run_id: str) -> Run:
        for run in (self._job, self._job.parent, *self._job.get_children(recursive=True)):
            if run and run.id == run_id:
                return run
        raise WorkspaceError(f"A job cannot open the run {run_id!r}.", "Pass it as resume_from, or register a model.")

    def get_default_datastore(self) -> Any:
        from .shims.azureml_datastores import Datastore

        return Datastore(self)

    @property
    def datastores(self) -> Mapping[str, Any]:
        from .shims.azureml_datastores import Datastore

        return Named((name, Datastore(self, name)) for name in self.manifest.get("datastores", ()))

    def get_mlflow_tracking_uri(self, _with_auth: bool = False) -> str:
        """Whatever the URI, what a job logs with MLflow reaches its run."""
        from .shims.mlflow import scratch_uri

        return scratch_uri()

    def get_default_keyvault(self) -> JobVault:
        return JobVault()

    def named(self, group: str) -> Mapping[str, Any]:
        """The job's "inputs" or its "outputs"."""
        return Named(
            (name, self._datasets.revive(item["dataset"]) if item["direct"] else item["value"])
            for name, item in self.manifest[group].items()
        )


class _Datasets:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._inputs = [item for item in workspace.manifest["inputs"].values() if item["dataset"]]
        self._registered = workspace.manifest["datasets"]

    def revive(self, record: Record) -> AbstractDataset:
        """An input has been mounted, so it stands in for the registered dataset that it came from."""
        record = next((item["dataset"] for item in self._inputs if item["dataset"]["id"] == record["id"]), record)
        return KINDS[record["kind"]](record, self._workspace)

    def newest(self) -> Dict[str, AbstractDataset]:
        return {name: self.get(name, None) for name in {record["name"]: None for record in self._registered}}

    def get(self, name: str, version: Any) -> AbstractDataset:
        """With no version, the one that the job was given, so that a rerun reads the same."""
        records = [*self._registered, *(item["dataset"] for item in self._inputs)]
        for record in reversed(records):
            if record["name"] == name and (version in (None, "latest") or str(record["version"]) == str(version)):
                return self.revive(record)
        hint = nearest_hint(
            name, {record["name"] for record in self._registered}, "Register it before the run is submitted."
        )
        raise WorkspaceError(f"There is no dataset {name!r} of version {version}.", hint)

    def by_id(self, id: str) -> AbstractDataset:
        """An input is also known by the argument that it became."""
        given = [item["dataset"] for item in self._inputs if id in (item["value"], item["dataset"]["id"])]
        found = given or [record for record in self._registered if record["id"] == id]
        if found:
            return self.revive(found[0])
        raise WorkspaceError(f"There is no dataset with the id {id!r}.", "Pass the dataset in `inputs`.")


class _Models:
    """A new model waits among the journals until the run ends. Till then its version is the expected one."""

    def __init__(self, job: Run, staged: List[Record]) -> None:
        self._job, self._staged = job, staged

    def records(self, name: Optional[str]) -> List[Record]:
        records = {record["key"]: record for record in self._staged}
        for entry in self._job._notes("model", "model_change"):
            records[entry["value"]["key"]] = {**records.get(entry["value"]["key"], {}), **entry["value"]}
        return [record for record in records.values() if name in (None, record["name"])]

    def add(self, name: str, fields: Record, files: Mapping[str, str]) -> Record:
        key = os.urandom(8).hex()
        folder = os.path.join(self._job._folder.ranks, MODELS, key)
        put_files(files, folder)
        version = max((record["version"] for record in self.records(name)), default=0) + 1
        origin = {"run_id": self._job.id, "experiment_name": self._job.experiment.name}
        record = dict({**origin, **fields}, name=name, version=version, created=time.time(), key=key, folder=folder)
        self._job._note("model", record)
        return record

    def change(self, record: Record, changes: Record) -> Record:
        before = next(each for each in self.records(record["name"]) if each["key"] == record["key"])
        os.makedirs(os.path.join(self._job._folder.ranks, MODELS), exist_ok=True)
        self._job._note("model_change", dict(changes, key=record["key"], was={name: before[name] for name in changes}))
        return {**before, **changes}

    def remove(self, record: Record) -> None:
        raise WorkspaceError("A job cannot delete a model.", "Delete it from the client.")
