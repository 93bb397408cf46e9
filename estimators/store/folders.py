"""The folders of a workspace. Looking creates nothing."""

from __future__ import annotations

import os
import stat
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import Protocol

from estimators.errors import WorkspaceError, nearest_hint
from estimators.runtime.records import RunFolder
from estimators.store.group import Group
from estimators.store.records import digest, locked


class Store:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser().resolve()
        self.runs = self.path / "runs"
        self.objects = self.path / "objects"
        self.environments = self.path / "environments"

    def run_ids(self) -> list[str]:
        names = os.listdir(self.runs) if self.runs.is_dir() else []
        return [name for name in names if not name.startswith(".")]

    def run_folder(self, run_id: str) -> RunFolder:
        """The folder of a run, given its id or an ending that only its id has."""
        if "/" not in run_id and not run_id.startswith(".") and os.path.isfile(self.runs / run_id / "run.json"):
            return RunFolder(str(self.runs / run_id))
        matches = [name for name in self.run_ids() if run_id and name.endswith(run_id)]
        if len(matches) == 1:
            return RunFolder(str(self.runs / matches[0]))
        problem = "Several runs end in" if matches else "There is no run"
        hint = nearest_hint(run_id, matches or self.run_ids(), "`estimators runs` lists them.")
        raise WorkspaceError(f"{problem} {run_id!r} in {self.path}.", hint)

    def guarding_objects(self, exclusive: bool) -> AbstractContextManager[None]:
        """Submissions share this lock. `gc` takes it alone, so it never sees a snapshot half stored."""
        self._open_to_group()
        return locked(self.path / "objects.lock", exclusive)

    def _open_to_group(self) -> None:
        """Make what every member writes to before any of them does, with a umask that shuts the others out."""
        if group := Group(self.path):
            group.common_file(self.path / "objects.lock")
            group.common_folder(self.path / "datastores/workspaceblobstore/dataset", sticky=False)
            group.common_folder(self.runs)
            group.common_folder(self.path / "digests")
            last = self.objects / "ff"
            if not (last.exists() and last.stat().st_mode & stat.S_ISVTX):
                for number in range(256):
                    group.common_folder(self.objects / f"{number:02x}")

    def make_known(self, cache: str) -> None:
        """Workspaces may share a cache, and `gc` must respect the runs of them all."""
        link = Path(cache, "workspaces", digest(str(self.path)))
        link.parent.mkdir(parents=True, exist_ok=True)
        with suppress(FileExistsError):
            link.symlink_to(self.path)

    @staticmethod
    def all_using(cache: str) -> list[Store]:
        return [Store(link) for link in Path(cache, "workspaces").glob("*") if link.is_dir()]


class HasStore(Protocol):
    """A workspace, as far as the layers below `runs` know one."""

    @property
    def store(self) -> Store: ...
