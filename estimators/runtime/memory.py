"""The kernel's own count of the processes that it has killed for lack of memory.

Docker's and Kubernetes' word for it comes only once the container has ended, and is sometimes lost.
"""

import os
from contextlib import suppress
from typing import Iterator


def oom_kills(membership: str = "/proc/self/cgroup", mount: str = "/sys/fs/cgroup") -> int:
    """So far, in this process's control group. Where the system keeps no count, it is 0."""
    for path in _counter_files(membership, mount):
        with suppress(OSError, ValueError), open(path, "rb") as file:
            counts = dict(line.split() for line in file)
            return int(counts.get(b"oom_kill", 0))
    return 0


def _counter_files(membership: str, mount: str) -> Iterator[str]:
    """The nearest first. A container has only its own group, at the top, and not every group of version 2 counts."""
    try:
        with open(membership, "rb") as file:
            groups = [os.fsdecode(line).rstrip("\n").split(":", 2) for line in file if line.count(b":") >= 2]
    except OSError:
        return
    for _, controllers, group in groups:
        if controllers and "memory" not in controllers.split(","):
            continue
        top, name = (os.path.join(mount, "memory"), "memory.oom_control") if controllers else (mount, "memory.events")
        parts = group.split("/")
        for depth in range(len(parts), 0, -1):
            yield os.path.join(top, *parts[:depth], name)
