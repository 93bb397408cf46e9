"""Write a prefix's bytecode. Without it, every start from the read-only mount compiles each import."""

from __future__ import annotations

import os
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path

from estimators.build.lock import Lock
from estimators.build.steps import step, tool_environment
from estimators.runtime.system import usable_cores

NEVER_IMPORTED = {"test", "tests", "idlelib", "turtledemo", "__pycache__"}


def write_bytecode(prefix: Path, lock: Lock, others: Mapping[Path, Lock]) -> None:
    """Link what the most alike prefix has already compiled, and compile the rest."""
    with step("Writing bytecode"):
        python = lock.conda_file("python")
        alike = [path for path, other in others.items() if other.conda_file("python") == python]
        own = lock.versions().items()
        donor = max(alike, key=lambda path: len(own & others[path].versions().items()), default=None)
        tag = "cpython-" + lock.python_version.replace(".", "")
        sources = _sources(prefix, f"lib/python{lock.python_version}")
        missing = [name for name in sources if not (donor and _borrow(f"{donor}/{name}", f"{prefix}/{name}", tag))]
        _compile(prefix, missing)


def _sources(prefix: Path, library: str) -> Iterator[str]:
    start = len(str(prefix)) + 1
    for parent, folders, names in os.walk(prefix / library):
        folders[:] = [name for name in folders if name not in NEVER_IMPORTED]
        yield from (f"{parent[start:]}/{name}" for name in names if name.endswith(".py"))


def _borrow(theirs: str, ours: str, tag: str) -> bool:
    """Bytecode stays valid for a hard link of its source, and Python corrects the path inside it."""

    def cached(source: str) -> str:
        folder, _, name = source.rpartition("/")
        return f"{folder}/__pycache__/{name[:-3]}.{tag}.pyc"

    try:
        if not os.path.samefile(theirs, ours):
            return False
        try:
            os.link(cached(theirs), cached(ours))
        except FileExistsError:
            return os.path.samefile(cached(theirs), cached(ours))
        except FileNotFoundError:
            with suppress(FileExistsError):
                os.mkdir(os.path.dirname(cached(ours)))
            os.link(cached(theirs), cached(ours))
    except OSError:
        return False
    return True


def _compile(prefix: Path, names: list[str]) -> None:
    """Errors are ignored: packages ship templates, and files for other Pythons."""
    workers = min(usable_cores(), len(names) // 100 + 1)
    with ExitStack() as stack:
        for worker in range(workers if names else 0):
            listing = stack.enter_context(tempfile.TemporaryFile())
            listing.write(b"".join(os.fsencode(name) + b"\n" for name in names[worker::workers]))
            listing.seek(0)
            compiler = subprocess.Popen(
                [prefix / "bin/python", "-S", "-m", "compileall", "-qq", "-i", "-"],
                stdin=listing,
                stderr=subprocess.DEVNULL,
                cwd=prefix,
                env=tool_environment() | {"LC_ALL": "C.UTF-8"},
            )
            stack.enter_context(compiler)
