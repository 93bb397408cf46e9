"""Datasets as far as reading goes. The client's classes extend these with storage and registration.

A record has a `kind`, `sources`, `steps` and, for a table, a `format`. It describes data and holds none.
"""

import hashlib
import json
import numbers
import os
import random
import tempfile
from typing import Any, Dict, List, Mapping, NamedTuple, Optional, Sequence, Tuple, TypeVar

from .errors import ConfigurationError, WorkspaceError
from .file_lists import joined, matcher, names_in, put_files, split_pattern
from .mounts import MountContext
from .values import names_of, no_effect

Record = Dict[str, Any]
D = TypeVar("D", bound="AbstractDataset")
UNREGISTERED: Record = {"name": None, "version": None, "description": None, "tags": {}}


class DataFile(NamedTuple):
    """`name` is relative to the folder that all the sources share, and `inner` to the root of its own source."""

    name: str
    origin: str
    source: int
    inner: str


def new_record(kind: str, sources: Sequence[Record], format: Optional[Record], steps: Sequence[Any] = ()) -> Record:
    """Equal descriptions have equal ids."""
    record = {"kind": kind, "sources": sources, "format": format, "steps": steps}
    digest = hashlib.sha256(json.dumps(record, sort_keys=True).encode()).hexdigest()
    return {**record, **UNREGISTERED, "id": digest[:32]}


def listed_paths(path: Any, datastore_class: type) -> Sequence[Any]:
    """A factory's `path` is one item or several, and (datastore, path) is one."""
    is_pair = isinstance(path, tuple) and len(path) == 2 and isinstance(path[0], datastore_class)
    return path if isinstance(path, (list, tuple)) and path and not is_pair else [path]


def positions_after(step: Sequence[Any], count: int) -> Sequence[int]:
    """Which of so many files or rows a step keeps. A seed gives the same choice on every Python."""
    if step[0] in ("take", "skip"):
        return range(count)[: step[1]] if step[0] == "take" else range(count)[step[1] :]
    _, low, high, seed = step
    draw = random.Random(seed).random
    return [position for position in range(count) if low <= draw() < high]


class Dataset:
    """Finds registered datasets."""

    class Scenario:
        TRAINING, VALIDATION, TESTING, INFERENCING, OTHER = "training", "validation", "testing", "inferencing", "other"

    @staticmethod
    def get_by_name(workspace: Any, name: str, version: Any = "latest", **kwargs: Any) -> Any:
        no_effect(**kwargs)
        return registry_of(workspace).get(name, version)

    @staticmethod
    def get_by_id(workspace: Any, id: str, **kwargs: Any) -> Any:
        no_effect(**kwargs)
        return registry_of(workspace).by_id(id)

    @staticmethod
    def get_all(workspace: Any) -> Mapping[str, Any]:
        """The newest version of each name."""
        return registry_of(workspace).newest()  # type: ignore[no-any-return]


def registry_of(workspace: Any) -> Any:
    if not hasattr(workspace, "_datasets"):
        raise ConfigurationError(f"workspace cannot be {workspace!r}.", "Give a Workspace.")
    return workspace._datasets


class AbstractDataset(Dataset):
    def __init__(self, record: Record, workspace: Any = None) -> None:
        self._record, self._workspace = record, workspace
        self.id, self.name, self.version = record["id"], record["name"], record["version"]
        self.description, self.tags = record["description"], dict(record["tags"])

    def take(self: D, count: int) -> D:
        return self._then("take", _count(count))

    def skip(self: D, count: int) -> D:
        return self._then("skip", _count(count))

    def take_sample(self: D, probability: float, seed: Optional[int] = None) -> D:
        return self._then("sample", 0, _share(probability, "probability"), _seed(seed))

    def random_split(self: D, percentage: float, seed: Optional[int] = None) -> Tuple[D, D]:
        """Two datasets that hold everything once. The first has about this share, from 0 to 1."""
        share, seed = _share(percentage, "percentage"), _seed(seed)
        return self._then("sample", 0, share, seed), self._then("sample", share, 1, seed)

    def __repr__(self) -> str:
        shown = f"{self.name!r}, version={self.version}" if self.name else ", ".join(map(repr, self._origins()))
        return f"{type(self).__name__}({shown})"

    def _then(self: D, *step: Any) -> D:
        old = self._record
        steps = [*old["steps"], list(step)]
        return type(self)(new_record(old["kind"], old["sources"], old["format"], steps), self._workspace)

    def _to_record(self) -> Record:
        """As the workspace knows it, without the paths that hold only inside one job."""
        return self._record.get("registered_as") or self._record

    def _origins(self) -> List[str]:
        """Each source's path or URL, with any wildcards."""
        return [source.get("origin") or source["path"] for source in self._record["sources"]]

    def _names(self, source: int) -> List[str]:
        return names_in(self._local_root(source, ()))

    def _local_root(self, source: int, names: Sequence[str]) -> str:
        root = self._record["sources"][source].get("root")
        if root is None:
            hint = "Pass it to the estimator: inputs=[dataset.as_named_input('data')]."
            raise WorkspaceError(f"This job was not given {self!r}, and cannot reach it.", hint)
        return str(root)

    def _list(self) -> List[DataFile]:
        found, folders = [], []
        for source, origin in enumerate(self._origins()):
            root, pattern = split_pattern(origin)
            names = list(filter(matcher(pattern), self._names(source)))
            if not names:
                raise WorkspaceError(f"No file matches {origin}.", "Check the path, and its letter case.")
            folders.append(os.path.dirname(root) if names == [""] else root)
            found += [(joined(root, inner), source, inner) for inner in names]
        shared = len(os.path.commonprefix([folder.rstrip("/").split("/") for folder in folders]))  # noqa: RUF071
        files = (DataFile("/".join(filter(None, each[0].split("/")[shared:])), *each) for each in found)
        return list({file.name: file for file in files}.values())

    def _paths(self, files: Sequence[DataFile]) -> List[str]:
        """Where the files can be opened."""
        sources = {file.source for file in files}
        roots = {n: self._local_root(n, [file.inner for file in files if file.source == n]) for n in sources}
        return [joined(roots[file.source], file.inner) for file in files]


class FileDataset(AbstractDataset):
    def to_path(self) -> List[str]:
        """The files' names, each starting with a slash."""
        return ["/" + file.name for file in self._list()]

    def download(self, target_path: Any = None, overwrite: bool = False, ignore_not_found: bool = False) -> List[str]:
        """Copy the files to a folder, by default a new temporary one, and return the copies' paths."""
        try:
            files = self._list()
        except WorkspaceError as error:
            if not (ignore_not_found and error.message.startswith("No file matches")):
                raise
            return []
        named = dict(zip((file.name for file in files), self._paths(files)))
        return put_files(named, os.path.abspath(target_path or tempfile.mkdtemp()), overwrite)

    def mount(self, mount_point: Any = None, **kwargs: Any) -> MountContext:
        """Between `start()` and `stop()`, or in `with`, its `mount_point` has the files."""
        no_effect(**kwargs)
        files = self._list()
        return MountContext(mount_point, lambda: dict(zip((file.name for file in files), self._paths(files))))

    def _list(self) -> List[DataFile]:
        files = super()._list()
        for step in self._record["steps"]:
            files = [files[position] for position in positions_after(step, len(files))]
        return files


class _MountedFiles(FileDataset):
    """Inside a job, a file dataset that is one file or folder also serves as its path."""

    def __fspath__(self) -> str:
        if self._record["steps"] or len(self._origins()) > 1 or split_pattern(self._origins()[0])[1]:
            raise WorkspaceError(f"{self!r} is not one folder.", "Call download(), or pass the dataset in `inputs`.")
        return self._local_root(0, ())


class TabularDataset(AbstractDataset):
    def keep_columns(self: D, columns: Any, validate: bool = False) -> D:
        kept = self._then("keep", names_of(columns))
        missing = set(names_of(columns)) - set(kept.to_pandas_dataframe()) if validate else ()  # type: ignore[attr-defined]
        if missing:
            raise ConfigurationError(f"{self!r} has no column {', '.join(sorted(missing))}.", "Check the names.")
        return kept

    def drop_columns(self: D, columns: Any) -> D:
        return self._then("drop", names_of(columns))

    def to_pandas_dataframe(self, on_error: str = "null", out_of_range_datetime: str = "null") -> Any:
        """A value that does not fit a type of `set_column_types` is missing, or with "fail" an error."""
        from .tables import read_frame

        for name, value in (("on_error", on_error), ("out_of_range_datetime", out_of_range_datetime)):
            if value not in ("null", "fail"):
                raise ConfigurationError(f"{name} cannot be {value!r}.", "Give 'null' or 'fail'.")
        files = self._list()
        paths = list(zip(self._paths(files), (file.origin for file in files)))
        frame = read_frame(paths, self._record["format"], on_error == "fail", out_of_range_datetime == "fail")
        for step in self._record["steps"]:
            if step[0] in ("keep", "drop"):
                frame = frame[[name for name in frame if (name in step[1]) == (step[0] == "keep")]]
            else:
                frame = frame.iloc[list(positions_after(step, len(frame)))].reset_index(drop=True)
        return frame


KINDS = {"file": _MountedFiles, "tabular": TabularDataset}


def _count(count: Any) -> int:
    if not isinstance(count, numbers.Integral) or int(count) < 0:
        raise ConfigurationError(f"count cannot be {count!r}.", "Give a whole number, 0 or more.")
    return int(count)


def _share(share: Any, parameter: str) -> float:
    if not isinstance(share, numbers.Real) or not 0 <= float(share) <= 1:
        raise ConfigurationError(f"{parameter} cannot be {share!r}.", "Give a number from 0 to 1.")
    return float(share)


def _seed(seed: Optional[int]) -> int:
    """Chosen once, so that the dataset is the same each time that it is read."""
    return int.from_bytes(os.urandom(4), "big") if seed is None else int(seed)
