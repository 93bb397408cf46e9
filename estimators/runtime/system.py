"""What a job's own processes ask of the system. The client asks some of it too."""

import os
from contextlib import suppress
from typing import Any, Dict, Iterator

PR_SET_PDEATHSIG, PR_SET_CHILD_SUBREAPER = 1, 36
SHELL = "bash" if os.path.exists("/bin/bash") else "sh"


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def utf8(text: str) -> bytes:
    """For a path or a variable, since Python 3.6 falls back to ASCII where the locale is missing."""
    return text.encode("utf-8", "surrogateescape")


def prctl(option: int, value: int) -> None:
    """Without Linux or ctypes this does nothing, and the run's last sweep ends what is left."""
    with suppress(ImportError, AttributeError, OSError):
        import ctypes

        ctypes.CDLL(None).prctl(option, value)


def all_processes() -> Iterator[Dict[str, Any]]:
    for pid in filter(str.isdigit, os.listdir("/proc")) if os.path.isdir("/proc") else ():
        try:
            with open(f"/proc/{pid}/stat", "rb") as file:
                name, _, rest = file.read().decode("utf-8", "replace").partition("(")[2].rpartition(")")
            state, parent = rest.split()[:2]
        except (OSError, ValueError):
            continue
        yield {"pid": int(pid), "parent": int(parent), "name": name, "state": state}
