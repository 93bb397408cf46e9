"""Ask a running job where each of its ranks is. Request and answers are files, so any target will do."""

from __future__ import annotations

import os
import re
import time
from pathlib import Path
from typing import Any

from estimators.compute import open_target
from estimators.errors import WorkspaceError
from estimators.runs.ownership import require_owner
from estimators.runs.record import FINAL, RUNNING, read_job, read_run, ticks
from estimators.runs.supervision import current_record
from estimators.runtime.file_lists import stays_inside
from estimators.runtime.gang.folder import read_json
from estimators.runtime.records import STACK_REQUEST, RunFolder
from estimators.store.settings import Settings

FRAME = re.compile(r'  File "(.*)", line (\d+|\?\?\?) in (.*)')
THREAD = re.compile(r"(?m)^(?:Current thread|Thread|Stack) .*\n")
ESCAPE = re.compile(r"\\(x[0-9a-f]{2}|u[0-9a-f]{4}|U000[0-9a-f]{5})")
STATES = {"R": "running", "S": "waiting", "D": "waiting for a disk or a device", "T": "stopped", "t": "being traced"}
ASK_AGAIN_SECONDS = 10


def stacks_of(path: str, seconds: float) -> list[dict[str, Any]]:
    """For each rank, its `processes`, or a `note` on why there are none."""
    record = current_record(RunFolder(path))
    folder = RunFolder(path, record["attempt"])
    _require_running_job(folder, record)
    job = read_job(folder)
    target = open_target(job, Settings(**record["settings"]), folder)
    earlier = [read_json(folder.stack_record(rank)) for rank in range(job.world_size)]
    answers: dict[int, dict[str, Any]] = {}
    asked = -float("inf")
    for _ in ticks(seconds):
        if time.monotonic() - asked > ASK_AGAIN_SECONDS:
            target.post(STACK_REQUEST)
            asked = time.monotonic()
        for rank in set(range(job.world_size)) - answers.keys():
            answer = read_json(folder.exit_record(rank)) or read_json(folder.stack_record(rank))
            if answer and "code" in answer:
                answers[rank] = {"note": f"It has ended, with status {answer['code']}."}
            elif answer and answer != earlier[rank]:
                answers[rank] = _described(answer, folder, rank)
        if len(answers) == job.world_size or read_run(folder)["status"] != RUNNING:
            break
    silent = {"note": "It did not answer: it may not have started, or its node may be frozen.", "answered": False}
    defaults: dict[str, Any] = {"answered": True, "note": None, "processes": []}
    return [{"rank": rank} | defaults | answers.get(rank, silent) for rank in range(job.world_size)]


def _require_running_job(folder: RunFolder, record: dict[str, Any]) -> None:
    if record["driver"] != "job":
        hint = "Name a submitted run, such as one of a sweep's trials."
        raise WorkspaceError(f"Run {folder.id} has no ranks of its own.", hint)
    if record["status"] != RUNNING:
        command = "show" if record["status"] in FINAL else "logs -f"
        hint = f"Only a Running job has stacks. Try `estimators {command} {folder.id}`."
        raise WorkspaceError(f"Run {folder.id} is {record['status']}.", hint)
    require_owner(folder, "look inside")


def _described(answer: dict[str, Any], folder: RunFolder, rank: int) -> dict[str, Any]:
    processes = [
        {
            "pid": each["pid"],
            "name": each["name"],
            "state": STATES.get(each["state"], each["state"]),
            "threads": threads_in(each.get("dump", ""), folder),
        }
        for each in answer["processes"]
    ]
    finalizing = os.path.exists(folder.world_record(rank)) and not any(each["threads"] for each in processes)
    note = "Its script has ended, and it waits for the other ranks in MPI_Finalize." if finalizing else None
    return {"processes": processes, "note": note}


def threads_in(dump: str, folder: RunFolder) -> list[list[dict[str, Any]]]:
    """faulthandler's text as frames. The main thread comes first, and each thread's newest call last."""
    threads = []
    for text in reversed(THREAD.split(dump)):
        frames = [
            _frame(folder, *found) for found in FRAME.findall(text) if not found[0].endswith("estimators/boot.py")
        ]
        threads += [frames[::-1]] if frames else []
    return threads


def _frame(folder: RunFolder, file: str, line: str, function: str) -> dict[str, Any]:
    """A file of the source gets its short name and its line's text, wherever the node keeps it."""
    file, function = (ESCAPE.sub(lambda code: chr(int(code[1][1:], 16)), text) for text in (file, function))
    file = re.sub(rf".*/{re.escape(folder.id)}/(?:[^/]+/)*?work/", "", file)
    number, path = int(line) if line.isdigit() else 0, os.path.join(folder.work, file)
    is_own = os.path.isfile(path) and stays_inside(path, folder.work)
    lines = Path(path).read_bytes().splitlines() if is_own else []
    code = lines[number - 1].decode(errors="replace").strip() if 0 < number <= len(lines) else None
    return {"file": file, "line": number, "function": function, "code": code}
