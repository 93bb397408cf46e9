"""A job's parent and children. Each has a small folder among the job's journals, which is applied at the end."""

import os
from typing import Any, Dict, Iterator, List, Optional, Sequence

from .errors import ConfigurationError
from .file_lists import names_in
from .records import CLIENT, RunFolder
from .run import Run

CHILDREN, PARENT = "children", "parent"


class _Relative(Run):
    def __init__(self, job: Run, group: str, run_id: str) -> None:
        super().__init__(RunFolder(os.path.join(job._folder.ranks, group, run_id)), job._writer)
        self._job = job

    def _staged(self) -> Any:
        return self._job._staged()


class Child(_Relative):
    @property
    def type(self) -> None:
        return None

    @property
    def parent(self) -> Run:
        return self._staged().get_run(self.beginning()["value"]["parent"])  # type: ignore[no-any-return]

    def get_status(self) -> str:
        return str(self.ending().get("value", {}).get("status", "Running"))

    def beginning(self) -> Dict[str, Any]:
        return next(iter(self._notes("begin")), {})

    def ending(self) -> Dict[str, Any]:
        return next(iter(self._notes("end")), {})

    def _end(self, status: Optional[str], error: Optional[Dict[str, str]]) -> None:
        if self.ending():
            return
        outputs = self.beginning()["value"]["outputs"]
        if outputs and names_in(outputs):
            self.upload_folder(os.path.basename(outputs), outputs)
        if status:
            self._note("end", {"status": status, "error": error})

    def _model_files(self, model_path: Any) -> Dict[str, str]:
        """A child shares the job's working folder, so the job's outputs are at hand too."""
        own = any((name + "/").startswith(os.path.normpath(model_path) + "/") for name in self._files())
        return super()._model_files(model_path) if own else self._job._model_files(model_path)


class _Parent(_Relative):
    """It has the tags and properties that it had when the job started, and what the job has logged to it."""

    @property
    def parent(self) -> None:
        return None

    def _entries(self, writer: object, metrics: bool = True) -> Iterator[Dict[str, Any]]:
        if writer != CLIENT:
            return super()._entries(writer, metrics)
        staged = self._staged().manifest["parent"]
        return iter([{"kind": kind, "time": 0, "value": staged[kind]} for kind in ("tags", "properties")])

    def _children(self) -> Sequence[Run]:
        return [self._job]


def parent_of(job: Run) -> Optional[Run]:
    staged = job._staged().manifest["parent"]
    if not staged:
        return None
    parent = _Parent(job, PARENT, staged["id"])
    os.makedirs(parent._folder.ranks, exist_ok=True)
    return parent


def start_child(parent: Run, name: Optional[str], run_id: str, outputs: Any) -> Child:
    child = Child(getattr(parent, "_job", parent), CHILDREN, run_id)
    try:
        os.makedirs(child._folder.ranks)
    except FileExistsError:
        raise ConfigurationError(f"There is already a run {run_id!r}.", "Leave run_id out.") from None
    child._note("begin", {"parent": parent.id, "outputs": os.path.abspath(outputs) if outputs else None})
    if name:
        child._note("name", str(name))
    return child


def descendants(job: Run) -> List[Child]:
    """Oldest first."""
    folder = os.path.join(job._folder.ranks, CHILDREN)
    found = [Child(job, CHILDREN, name) for name in (os.listdir(folder) if os.path.isdir(folder) else ())]
    begun = [child for child in found if os.path.isdir(child._folder.ranks) and child.beginning()]
    return sorted(begun, key=lambda child: child.beginning()["time"])


def children_of(parent: Run) -> List[Child]:
    everyone = descendants(getattr(parent, "_job", parent))
    return [child for child in reversed(everyone) if child.beginning()["value"]["parent"] == parent.id]
