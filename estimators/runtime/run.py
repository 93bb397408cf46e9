"""The run as a script sees it: metrics and tags, written to its rank's journal."""

import os
import time
from typing import Any, Dict, Iterable, Iterator, List, Mapping, Optional

from .records import CLIENT, Journal, RunFolder, read_journal
from .values import plain


class Run:
    """One execution of a training script. Inside the script, call `Run.get_context()`."""

    _context: "Optional[Run]" = None

    def __init__(self, folder: RunFolder, writer: object = CLIENT) -> None:
        self._folder = folder
        self._journal = Journal(folder.journal(writer))

    @classmethod
    def get_context(cls, allow_offline: bool = True, used_for_context_manager: bool = False, **kwargs: Any) -> "Run":
        """The run that this process belongs to; outside a job, one that prints what is logged."""
        path = os.environ.get("ESTIMATORS_RUN_FOLDER")
        if not path and not allow_offline:
            raise RuntimeError("this process is not part of a run: submit the script, or pass allow_offline=True")
        if Run._context is None:
            Run._context = Run(RunFolder(path), os.environ["ESTIMATORS_RANK"]) if path else _OfflineRun()
        return Run._context

    @property
    def id(self) -> str:
        return self._folder.id

    def log(self, name: str, value: Any, description: str = "", step: Optional[int] = None) -> None:
        """Add one value to a metric."""
        self._log("metric", name, plain(value, name), description, step)

    def log_list(self, name: str, value: Iterable[Any], description: str = "") -> None:
        """Add several values to a metric, which then always reads back as a list."""
        self._log("list", name, [plain(item, name) for item in value], description, None)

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

        A metric logged once is a scalar. With `recursive`, the result is keyed by run id.
        """
        metrics: Dict[str, Any] = {}
        for writer in self._writers() if rank is None else [rank]:
            series: Dict[str, List[Any]] = {}
            lists = set()
            for entry in self._entries(writer):
                key = entry.get("name", "")
                if key in metrics or name not in (None, key):
                    continue
                if entry["kind"] == "metric":
                    series.setdefault(key, []).append(entry["value"])
                elif entry["kind"] == "list":
                    series.setdefault(key, []).extend(entry["value"])
                    lists.add(key)
            for key, values in series.items():
                metrics[key] = values[0] if len(values) == 1 and key not in lists else values
        return {self.id: metrics} if recursive else metrics

    def get_last_metrics(self) -> Dict[str, Any]:
        """The last value of each metric that `get_metrics` has, without holding the series in memory."""
        last: Dict[str, Any] = {}
        for writer in reversed(self._writers()):
            for entry in self._entries(writer):
                if entry["kind"] == "metric":
                    last[entry["name"]] = entry["value"]
                elif entry["kind"] == "list" and entry["value"]:
                    last[entry["name"]] = entry["value"][-1]
        return last

    def tag(self, key: str, value: Any = None) -> None:
        self.set_tags({key: value})

    def set_tags(self, tags: Mapping[str, Any]) -> None:
        texts = {str(key): None if value is None else str(value) for key, value in tags.items()}
        self._append({"kind": "tags", "time": time.time(), "value": texts})

    def get_tags(self) -> Dict[str, Optional[str]]:
        changes = [entry for writer in self._writers() for entry in self._entries(writer) if entry["kind"] == "tags"]
        changes.sort(key=lambda entry: entry["time"])
        return {key: value for entry in changes for key, value in entry["value"].items()}

    @property
    def tags(self) -> Dict[str, Optional[str]]:
        return self.get_tags()

    def flush(self, timeout_seconds: float = 300) -> None:
        """Return at once: nothing that is logged is ever buffered."""

    def complete(self, _set_status: bool = True) -> None:
        """Harmless in a submitted run, whose status comes from how its ranks exit."""

    def _log(self, kind: str, name: str, value: Any, description: Optional[str], step: Optional[int]) -> None:
        if not isinstance(name, str) or not name:
            raise TypeError(f"a metric's name must be a non-empty string, not {name!r}")
        entry = {"kind": kind, "name": name, "value": value, "time": time.time()}
        if description:
            entry["description"] = str(description)
        if step is not None:
            entry["step"] = int(step)
        self._append(entry)

    def _append(self, entry: Dict[str, Any]) -> None:
        self._journal.append(entry)

    def _writers(self) -> List[object]:
        return [*self._folder.ranks_with(".journal"), CLIENT]

    def _entries(self, writer: object) -> Iterator[Dict[str, Any]]:
        return read_journal(self._folder.journal(writer))


class _OfflineRun(Run):
    """Stands in when a script is run by hand. Scripts recognise it by its class name or its id."""

    def __init__(self) -> None:
        super().__init__(RunFolder("OfflineRun_" + os.urandom(8).hex()))
        self._logged: List[Dict[str, Any]] = []

    def _append(self, entry: Dict[str, Any]) -> None:
        print("[offline run] {}: {}".format(entry.get("name", entry["kind"]), entry["value"]))
        self._logged.append(entry)

    def _writers(self) -> List[object]:
        return [0]

    def _entries(self, writer: object) -> Iterator[Dict[str, Any]]:
        return iter(self._logged if writer == 0 else [])
