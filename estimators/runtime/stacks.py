"""The wrapper's answer to `estimators stack`: where each process of its rank is.

Every Python of the job has faulthandler listening for a signal (see startup.py). It writes from the signal
handler itself, so it needs neither the GIL nor a script that is running Python code.
"""

import json
import os
import signal
import time
from contextlib import suppress
from typing import Any, Dict, List

from .records import RunFolder, write_atomically
from .system import all_processes

ANSWER_SECONDS, QUIET_SECONDS, ALL_SECONDS = 2, 0.05, 8


def write_stacks(folder: RunFolder, rank: int, child: int) -> None:
    """Only a process's name is recorded: its command line may hold a secret that a shell put there."""
    processes, deadline = family_of(child), time.monotonic() + ALL_SECONDS
    for process in processes:
        with suppress(OSError):
            if time.monotonic() < deadline and listens(process["pid"], folder.stack_dump(rank)):
                process["dump"] = dump_of(process["pid"], folder.stack_dump(rank))
    with suppress(OSError):
        write_atomically(folder.stack_record(rank), json.dumps({"time": time.time(), "processes": processes}))


def family_of(child: int) -> List[Dict[str, Any]]:
    """The process, and then its descendants."""
    everyone = list(all_processes())
    family = [each for each in everyone if each["pid"] == child] or [{"pid": child, "name": "", "state": ""}]
    for member in family:
        family += [each for each in everyone if each["parent"] == member["pid"] and each["state"] != "Z"]
    return family


def listens(pid: int, dump: str) -> bool:
    """One that has closed the file would write to whichever file now has that descriptor."""
    if not os.path.isdir("/proc"):
        return True
    wanted = os.stat(dump)
    for name in os.listdir(f"/proc/{pid}/fd"):
        with suppress(OSError):
            if os.path.samestat(os.stat(f"/proc/{pid}/fd/{name}"), wanted):
                return True
    return False


def dump_of(pid: int, dump: str) -> str:
    """The processes share one file, so they are asked in turn."""
    with open(dump, encoding="ascii", errors="replace") as file:
        file.seek(0, os.SEEK_END)
        os.kill(pid, signal.SIGURG)
        text, deadline = "", time.monotonic() + ANSWER_SECONDS
        while time.monotonic() < deadline:
            time.sleep(QUIET_SECONDS)
            more = file.read()
            if not more and text.endswith("\n"):
                break
            text += more
    return text
