"""Run a build's tools so that the user sees progress, and a failure quotes the tool."""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from estimators.errors import BuildError
from estimators.store.credentials import redact

QUOTED_LINES = 25
HEARTBEAT_SECONDS = 20
NETWORK_HINT = "`estimators doctor --network` names the hop that fails on the way to conda's and pip's servers."


class ToolError(BuildError):
    """The message quotes the end of `output`."""

    def __init__(self, what: str, output: str, hint: str | None) -> None:
        super().__init__("\n".join([f"{what} failed:", *output.split("\n")[-QUOTED_LINES:]]), hint)
        self.output = output


def say(text: str) -> None:
    print(redact(text), flush=True)


@contextmanager
def step(title: str) -> Iterator[None]:
    """Announce a step, say that it is alive while it is slow, and say how long it took."""
    import threading

    started, done = time.monotonic(), threading.Event()

    def beat() -> None:
        while not done.wait(HEARTBEAT_SECONDS):
            say(f"  {title}: {time.monotonic() - started:.0f} s so far")

    say(title)
    threading.Thread(target=beat, daemon=True).start()
    try:
        yield
    finally:
        done.set()
    if time.monotonic() - started >= 1:
        say(f"  done in {time.monotonic() - started:.0f} s")


def run_tool(
    what: str,
    command: Sequence[str | Path],
    *,
    environment: Mapping[str, str] | None = None,
    folder: str | Path | None = None,
    hint: str | None = None,
    quiet: bool = False,
    capture: bool = False,
    messages: list[str] | None = None,
    stdin: IO[bytes] | None = None,
) -> str:
    """Pass what the tool says to the log as it comes, and to `messages`. With `capture`, return its output."""
    messages = [] if messages is None else messages
    with tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace") as captured:
        reader, writer = os.pipe()
        with open(reader, encoding="utf-8", errors="replace") as stream:
            try:
                tool = subprocess.Popen(
                    command,
                    env=environment,
                    cwd=folder,
                    stdin=stdin or subprocess.DEVNULL,
                    stdout=captured if capture else writer,
                    stderr=writer,
                )
            except OSError as error:
                raise ToolError(what, f"cannot run {command[0]}: {error.strerror}", hint) from None
            finally:
                os.close(writer)
            for line in stream:
                messages.append(redact(line.rstrip()))
                if not quiet:
                    say("  " + line.rstrip())
        if tool.wait() != 0:
            raise ToolError(what, "\n".join(messages) or f"exit status {tool.returncode}", hint)
        captured.seek(0)
        return captured.read()


def pack_wheel(tree: Path, folder: Path) -> Path:
    """Make the folder, with the tree in it as a wheel, and return it."""
    folder.mkdir()
    run_tool("Packing the wheel", [sys.executable, "-m", "wheel", "pack", "-d", folder, tree], quiet=True)
    return folder


def tool_environment(prefix: Path | None = None) -> dict[str, str]:
    """This process's variables, less those that would point another Python at the client's packages."""
    leaking = ("PYTHONPATH", "PYTHONHOME", "PYTHONOPTIMIZE", "PYTHONPYCACHEPREFIX", "VIRTUAL_ENV", "CONDA_PREFIX")
    environment = {name: value for name, value in os.environ.items() if name not in leaking}
    environment["PYTHONNOUSERSITE"] = "1"
    if prefix:
        environment["PATH"] = f"{prefix}/bin{os.pathsep}{environment.get('PATH', os.defpath)}"
    return environment
