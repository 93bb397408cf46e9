"""End all that an agent started, even what made itself a daemon."""

import os
import signal
import time
from typing import List, Sequence

from ..system import PR_SET_CHILD_SUBREAPER, all_processes, prctl

SWEEP_SECONDS = 10


def adopt_orphans() -> None:
    prctl(PR_SET_CHILD_SUBREAPER, 1)


def kill_all(known: Sequence[int]) -> None:
    """The children of each one that dies become this process's own, and go next."""
    deadline, doomed = time.monotonic() + SWEEP_SECONDS, [*known, *_children()]
    while doomed and time.monotonic() < deadline:
        for pid in doomed:
            try:
                os.kill(pid, signal.SIGKILL)
            except OSError:
                continue
        time.sleep(0.005)
        doomed = _children()


def _children() -> List[int]:
    return [each["pid"] for each in all_processes() if each["parent"] == os.getpid() and each["state"] != "Z"]
