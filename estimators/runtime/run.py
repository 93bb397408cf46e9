"""The run as a script sees it. The client's `Run` extends it."""

import json
import os
import re
from typing import TYPE_CHECKING, Any, Dict, Iterable, Iterator, List, Mapping, Optional, Sequence

from .errors import ConfigurationError, WorkspaceError
from .records import RunFolder
from .run_files import RunFiles
from .secrets import JobVault, OfflineVault
from .values import caution, has_all, no_effect

if TYPE_CHECKING:
    from .models import Model

MANIFEST_FILE = "manifest.json"
# The folder, among the journals, where a job's new models wait.
MODELS = "models"
RUN_ID = r"[A-Za-z0-9][A-Za-z0-9_-]{0,199}"


class Run(RunFiles):
    """One execution of a training script. Inside the script, call `Run.get_context()`."""

    _context: "Optional[Run]" = None
    _workspace: Any = None

    @classmethod
    def get_context(cls, allow_offline: bool = True, used_for_context_manager: bool = False, **kwargs: Any) -> "Run":
        """The run that this process belongs to; outside a job, one that prints what is logged."""
        path = os.environ.get("ESTIMATORS_RUN_FOLDER")
        if not path and not allow_offline:
            raise RuntimeError("this process is not part of a run: submit the script, or pass allow_offline=True")
        if Run._context is None:
            Run._context = Run(RunFolder(path), os.environ["ESTIMATORS_RANK"]) if path else _OfflineRun()
        return Run._context

    @classmethod
    def get_submitted_run(cls, **kwargs: Any) -> "Run":
        return cls.get_context(**kwargs)

    @property
    def experiment(self) -> Any:
        return self._staged().experiment

    @property
    def parent(self) -> "Optional[Run]":
        from .relatives import parent_of

        return parent_of(self)

    @property
    def input_datasets(self) -> Mapping[str, Any]:
        """The named inputs: a table as an object, and files as a path."""
        return self._staged().named("inputs")  # type: ignore[no-any-return]

    @property
    def output_datasets(self) -> Mapping[str, Any]:
        """The folder of each `OutputFileDatasetConfig`."""
        return self._staged().named("outputs")  # type: ignore[no-any-return]

    @property
    def type(self) -> Optional[str]:
        return "azureml.scriptrun"

    @property
    def status(self) -> str:
        return self.get_status()

    def get_portal_url(self) -> str:
        return "file://" + os.path.abspath(self._folder.path)

    def get_status(self) -> str:
        return "Running"

    def get_details(self) -> Dict[str, Any]:
        return {"runId": self.id, "status": self.get_status(), "tags": self.tags, "properties": self.properties}

    def get_metrics(
        self,
        name: Optional[str] = None,
        recursive: bool = False,
        run_type: Optional[str] = None,
        populate: bool = False,
        *,
        rank: Optional[int] = None,
    ) -> Dict[str, Any]:
        """For each name, the series of the lowest rank that logged it, or of the given rank.

        A metric logged once is a scalar. With `recursive`, this run's and its descendants', keyed by run id.
        """
        if not recursive:
            return self._metrics(name, rank)
        runs = [self, *self.get_children(recursive=True)]
        return {run.id: run._metrics(name, rank) for run in runs if run_type in (None, run.type)}

    def child_run(self, name: Optional[str] = None, run_id: Optional[str] = None, outputs: Any = None) -> "Run":
        """Start a run for one part of this one's work. End it with `complete()`, or use it in `with`."""
        from .relatives import start_child

        return start_child(self, name, new_run_id(self.id, run_id), outputs)

    def create_children(
        self, count: Optional[int] = None, tag_key: Optional[str] = None, tag_values: Optional[Sequence[Any]] = None
    ) -> "List[Run]":
        """Start `count` children, or one for each value of a tag."""
        values = list(tag_values or ())
        count = len(values) if count is None else count
        if not isinstance(count, int) or count < 1 or bool(tag_key) != bool(values) or len(values) not in (0, count):
            raise ConfigurationError("Cannot tell which children to create.", "Give count, or tag_key and tag_values.")
        children = [self.child_run() for _ in range(count)]
        for child, value in zip(children, values):
            child.tag(str(tag_key), value)
        return children

    def get_children(
        self,
        recursive: bool = False,
        tags: Any = None,
        properties: Any = None,
        type: Optional[str] = None,
        status: Optional[str] = None,
        _rehydrate_runs: bool = True,
    ) -> "Iterator[Run]":
        """Newest first."""
        for child in self._children():
            if child._matches(tags, properties, type, status):
                yield child
            if recursive:
                yield from child.get_children(True, tags, properties, type, status)

    def register_model(
        self,
        model_name: str,
        model_path: Any = None,
        tags: Optional[Mapping[str, Any]] = None,
        properties: Optional[Mapping[str, Any]] = None,
        model_framework: Optional[str] = None,
        model_framework_version: Optional[str] = None,
        description: Optional[str] = None,
        datasets: Any = None,
        sample_input_dataset: Any = None,
        sample_output_dataset: Any = None,
        resource_configuration: Any = None,
        **kwargs: Any,
    ) -> "Model":
        """Copy one of this run's files or folders, as it is now, into the next version of a model."""
        from .models import describe, register

        no_effect(resource_configuration=resource_configuration, **kwargs)
        samples = (sample_input_dataset, sample_output_dataset)
        fields = describe(tags, properties, description, datasets, model_framework, model_framework_version, samples)
        experiment = self.experiment
        fields.update(run_id=self.id, experiment_name=experiment.name)
        return register(experiment.workspace, model_name, fields, self._model_files(model_path or model_name))

    def get_secret(self, name: str) -> str:
        return self._vault().get_secret(name)

    def get_secrets(self, secrets: Iterable[str]) -> Dict[str, Optional[str]]:
        """A secret that is not there is None."""
        return self._vault().get_secrets(secrets)

    def start(self) -> None:
        """Harmless: a run is started when it is made."""

    def complete(self, _set_status: bool = True) -> None:
        """End an interactive or child run. Harmless in a submitted run, whose ranks' exits decide its status."""
        self._end("Completed" if _set_status else None, None)

    def fail(self, error_details: Any = None, error_code: Optional[str] = None, _set_status: bool = True) -> None:
        """End the run as Failed. In a job's own run, that ends the script."""
        error = {"code": error_code or "UserError", "message": str(error_details or "fail() was called.")}
        self._end("Failed" if _set_status else None, error)

    def cancel(self) -> None:
        self._end("Canceled", None)

    def __enter__(self) -> "Run":
        return self

    def __exit__(self, kind: Any, error: Any, traceback: Any) -> None:
        if error is None or (isinstance(error, SystemExit) and not error.code):
            self.complete()
        elif self.type is None:  # A submitted run's own exit says the rest.
            if isinstance(error, KeyboardInterrupt):
                self.cancel()
            else:
                self.fail(f"{kind.__name__}: {error}")

    def _end(self, status: Optional[str], error: Optional[Dict[str, str]]) -> None:
        if status == "Canceled":
            raise WorkspaceError("A job cannot cancel a submitted run.", "End the script with sys.exit().")
        if status and error:
            raise SystemExit(error["message"])

    def _children(self) -> "Sequence[Run]":
        from .relatives import children_of

        return children_of(self)

    def _matches(self, tags: Any, properties: Any, type: Optional[str], status: Optional[str] = None) -> bool:
        return (
            (not type or self.type == type)
            and (not status or self.get_status().lower() == status.lower())
            and (not tags or has_all(self.get_tags(), tags))
            and (not properties or has_all(self.get_properties(), properties))
        )

    def _kept_folders(self) -> Sequence[str]:
        return self._staged().manifest["kept_folders"]  # type: ignore[no-any-return]

    def _vault(self) -> JobVault:
        return self.experiment.workspace.get_default_keyvault()  # type: ignore[no-any-return]

    def _staged(self) -> Any:
        from .workspace import Workspace

        self._workspace = self._workspace or Workspace(self)
        return self._workspace


def new_run_id(parent: str, chosen: Optional[str]) -> str:
    if chosen is not None and not re.fullmatch(RUN_ID, str(chosen)):
        raise ConfigurationError(f"run_id cannot be {chosen!r}.", "Use up to 200 letters, digits, - and _.")
    return f"{parent[:150]}_{os.urandom(4).hex()}" if chosen is None else str(chosen)


class OfflineError(WorkspaceError, AttributeError):
    """Scripts tell that they are offline by `hasattr(run, "experiment")`, or by catching AttributeError."""


class _OfflineRun(Run):
    """Stands in when a script is run by hand. Scripts recognise it by its class name or its id."""

    def __init__(self) -> None:
        super().__init__(RunFolder("OfflineRun_" + os.urandom(8).hex()))
        self._logged: List[Dict[str, Any]] = []
        self._started: List[Run] = []

    @property
    def parent(self) -> None:
        return None

    def child_run(self, name: Optional[str] = None, run_id: Optional[str] = None, outputs: Any = None) -> Run:
        self._started.insert(0, _OfflineRun())
        return self._started[0]

    def register_model(self, model_name: str, *args: Any, **kwargs: Any) -> Any:
        caution(f"The model {model_name!r} is not registered: this is an offline run.")

    def _write(self, entry: str) -> None:
        fields = json.loads(entry)
        print("[offline run] {}: {}".format(fields.get("name", fields["kind"]), fields["value"]))
        self._logged.append(fields)

    def _keep(self, files: Mapping[str, Any]) -> None:
        print(f"[offline run] not uploaded: {', '.join(files)}")

    def _files(self) -> Dict[str, str]:
        return {}

    def _kept_folders(self) -> Sequence[str]:
        return ()

    def _children(self) -> Sequence[Run]:
        return self._started

    def _vault(self) -> JobVault:
        return OfflineVault()

    def _staged(self) -> Any:
        raise OfflineError("An offline run has no workspace and no inputs.", "Submit the script.")

    def _writers(self) -> List[object]:
        return [0]

    def _entries(self, writer: object, metrics: bool = True) -> Iterator[Dict[str, Any]]:
        return iter(self._logged if writer == 0 else [])
