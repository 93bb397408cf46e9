"""What all practice clusters share: a folder, a record in a workspace, and the names of what they start."""

from __future__ import annotations

import os
import shutil
import subprocess
import tempfile
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, ClassVar, TypeVar

import psutil

from estimators import EstimatorError
from estimators.build.base_image import ensure_image
from estimators.config.targets import ComputeTarget
from estimators.job import Container
from estimators.store import target_records
from estimators.store.folders import HasStore
from estimators.store.records import locked, read_record, write_record
from estimators.store.settings import load_settings

HERE = Path(__file__).parent
PREFIX = "estimators-practice-"
PATIENCE_SECONDS = 300
C = TypeVar("C", bound="Cluster")


class ClusterError(EstimatorError):
    pass


class Cluster(ABC):
    """Everything that a cluster starts is named after its folder, so several can share a machine."""

    KIND: ClassVar[str]
    NODES: ClassVar[Sequence[str]]
    # Each program that the machine needs, with the Debian package that has it.
    NEEDS: ClassVar[dict[str, str]]

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.name = folder.name

    @classmethod
    def find(cls: type[C], workspace: HasStore) -> C | None:
        record = cls._record(workspace)
        return cls(Path(read_record(record)["folder"])) if record.exists() else None

    @classmethod
    def up(cls: type[C], workspace: HasStore) -> C:
        """Start the workspace's cluster of this kind, unless it is running, and register it."""
        if missing := sorted({package for program, package in cls.NEEDS.items() if not shutil.which(program)}):
            message = f"The {cls.KIND} practice cluster needs programs that this machine lacks."
            raise ClusterError(message, f"Install them: sudo apt-get install {' '.join(missing)}")
        with locked(cls._record(workspace).with_suffix(".lock")):
            cluster = cls.find(workspace)
            if not (cluster and cluster.is_running()):
                cls.down(workspace)
                # Not in the workspace: the path of a socket must be short.
                cluster = cls(Path(tempfile.mkdtemp(prefix=f"{PREFIX}{cls.KIND}-", dir="/var/tmp")))
                write_record(cls._record(workspace), {"folder": str(cluster.folder)})
                try:
                    cluster.start()
                except BaseException:
                    cls.down(workspace)
                    raise
            cluster.heal()
            cluster.target().register(workspace)
        return cluster

    @classmethod
    def down(cls, workspace: HasStore) -> bool:
        """Remove the workspace's cluster of this kind, and say whether there was one."""
        if not (cluster := cls.find(workspace)):
            return False
        if not cluster.name.startswith(f"{PREFIX}{cls.KIND}-"):
            message = f"{cls._record(workspace)} names {cluster.folder}, which is no practice cluster's folder."
            raise ClusterError(message, "Remove the record.")
        cluster.stop()
        with suppress(FileNotFoundError):
            shutil.rmtree(cluster.folder)
        with suppress(target_records.UnknownTargetError):
            target_records.remove(workspace.store, f"practice-{cls.KIND}")
        cls._record(workspace).unlink()
        return True

    @classmethod
    def _record(cls, workspace: HasStore) -> Path:
        return workspace.store.path / "practice" / f"{cls.KIND}.json"

    @abstractmethod
    def start(self) -> None: ...

    @abstractmethod
    def stop(self) -> None:
        """Remove all that `start` made outside the folder, however far it got."""

    @abstractmethod
    def is_running(self) -> bool: ...

    @abstractmethod
    def heal(self) -> None:
        """Bring back the nodes that were killed or cut off, and wait until all take jobs."""

    @abstractmethod
    def target(self, **changes: Any) -> ComputeTarget: ...

    @abstractmethod
    def command_on(self, node: str, command: Sequence[str], root: bool = False) -> list[str]:
        """The command line that runs `command` on a node."""

    def shell(self, node: str, script: str, root: bool = False) -> str:
        return run(*self.command_on(node, ["bash", "-c", script], root))

    def write(self, name: str, text: str) -> Path:
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
        return path

    def detach(self, *command: str | Path, **variables: str) -> None:
        """Start the cluster's one background process."""
        with open(self.folder / "log", "ab") as log:
            options: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log, "cwd": self.folder}
            own = {"PATH": os.environ["PATH"], **variables}
            child = subprocess.Popen(command, env=own, start_new_session=True, **options)
        self.write("pid", f"{child.pid} {_start_tick(child.pid)}")

    def process(self) -> psutil.Process | None:
        """What `detach` started, and never a later process with the same id."""
        with suppress(FileNotFoundError, ProcessLookupError, psutil.NoSuchProcess):
            pid, started = (self.folder / "pid").read_text().split(maxsplit=1)
            process = psutil.Process(int(pid))
            if _start_tick(process.pid) == started and process.status() != psutil.STATUS_ZOMBIE:
                return process
        return None


def _start_tick(pid: int) -> str:
    boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    return f"{boot} {Path(f'/proc/{pid}/stat').read_text().rpartition(')')[2].split()[19]}"


def run(*command: str | Path, text: str = "") -> str:
    result = subprocess.run(command, input=text, capture_output=True, text=True, check=False)
    if result.returncode:
        raise ClusterError(f"{' '.join(map(str, command))} failed:\n{result.stderr or result.stdout}".strip())
    return result.stdout.strip()


def succeeds(*command: str | Path) -> bool:
    return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=False).returncode == 0


def wait_for(what: str, condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            raise ClusterError(f"Waited {PATIENCE_SECONDS} s in vain for {what}.")
        time.sleep(0.3)


def image(*dockerfiles: str) -> str:
    """Build each of these files on the one before, and the first on the base image. All clusters share the result."""
    settings = load_settings()
    name = ensure_image(Container("64m"), settings).name
    for file in dockerfiles:
        text = (HERE / file).read_text(encoding="utf-8").replace("$BASE", name)
        name = ensure_image(Container("64m", dockerfile=text), settings).name
    return name
