"""What SDK v1's names are inside a job. Its constructors find the job's own workspace, experiment and runs."""

from typing import Any, Dict

from .. import datasets, run, workspace
from ..columns import DataType
from ..errors import ConfigurationError, EstimatorError, WorkspaceError
from ..formats import PromoteHeadersBehavior
from ..models import Model
from ..sdk_names import EXCEPTIONS, LOGINS, ResourceConfiguration, get_run, set_diagnostics_collection
from .azureml_datastores import Dataset, Datastore
from .azureml_modules import absent, stand_in
from .azureml_names import VERSION


class _Finds(type):
    """A class whose constructor returns an instance of its base."""

    def __instancecheck__(cls, instance: Any) -> bool:
        return isinstance(instance, cls.__bases__[0])


class Run(run.Run, metaclass=_Finds):
    def __new__(cls, experiment: Any, run_id: str, outputs: Any = None, **kwargs: Any) -> Any:
        return experiment.workspace.get_run(run_id)

    @staticmethod
    def get(workspace: Any, run_id: str) -> Any:
        return workspace.get_run(run_id)


class Workspace(workspace.Workspace, metaclass=_Finds):
    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        return cls.from_config()

    get = staticmethod(workspace.Workspace.from_config)


class Experiment(workspace.Experiment, metaclass=_Finds):
    def __new__(cls, workspace: Any, name: str, **kwargs: Any) -> Any:
        return cls.__bases__[0](name, workspace)


for _member in ("deploy", "package", "profile"):
    setattr(Model, _member, absent("Model." + _member, "deployment", WorkspaceError))

_NAMES: Dict[str, Any] = {
    **EXCEPTIONS,
    **LOGINS,
    **{each.__name__: each for each in (Run, Workspace, Experiment, Model, Dataset, Datastore, DataType)},
    "ActivityFailedException": EstimatorError,
    "AzureBlobDatastore": Datastore,
    "AzureFileDatastore": Datastore,
    "ComputeTargetException": ConfigurationError,
    "FileDataset": datasets.FileDataset,
    "FileDatasetFactory": Dataset.File,
    "PromoteHeadersBehavior": PromoteHeadersBehavior,
    "ResourceConfiguration": ResourceConfiguration,
    "ScriptRun": Run,
    "TabularDataset": datasets.TabularDataset,
    "TabularDatasetFactory": Dataset.Tabular,
    "VERSION": VERSION,
    "_OfflineRun": run._OfflineRun,
    "get_run": get_run,
    "set_diagnostics_collection": set_diagnostics_collection,
}


def resolve(name: str) -> Any:
    """Scripts import the client's names too, out of habit, so those raise only when they are used."""
    hint = "A job reads its workspace and logs to its run. Do the rest in the program that submits it."
    return _NAMES.get(name) or stand_in(name, lambda used: WorkspaceError(f"{used} cannot be used in a job.", hint))
