"""Which cards a run may choose from, and which of them something is already using."""

from __future__ import annotations

import os
import subprocess

# It runs all the time, so that several processes can use one card.
SHARING_SERVER = "nvidia-cuda-mps-server"
# A desktop takes less. In a container and in WSL2 the driver lists no processes, and memory is the only sign.
BUSY_MIB, BUSY_SHARE = 2048, 0.25


def candidate_cards() -> dict[str, str]:
    """Each card's UUID, which is the same for all users, and the word for it in CUDA_VISIBLE_DEVICES."""
    uuids = {row[0]: row[1] for row in ask_driver("--query-gpu=index,uuid")}
    chosen = os.environ.get("CUDA_VISIBLE_DEVICES")
    cards = {}
    for word in map(str.strip, chosen.split(",")) if chosen else uuids:
        named = (uuid for index, uuid in uuids.items() if word == index or (word[4:] and uuid.startswith(word)))
        uuid = word if word.startswith("MIG-") else next(named, None)
        if uuid is None:
            break  # As CUDA does.
        cards[uuid] = word
    return cards


def busy_cards() -> dict[str, str]:
    """What is using each card that is in use, by UUID."""
    busy = {}
    for uuid, used, total, *_ in ask_driver("--query-gpu=uuid,memory.used,memory.total"):
        if used.isdigit() and total.isdigit() and int(used) > max(BUSY_MIB, int(total) * BUSY_SHARE):
            busy[uuid] = "a process"
    for uuid, pid, name, *_ in ask_driver("--query-compute-apps=gpu_uuid,pid,process_name"):
        if not name.endswith(SHARING_SERVER):
            busy[uuid] = f"process {pid}"
    return busy


def ask_driver(query: str) -> list[list[str]]:
    """The rows of nvidia-smi's answer, or none if it fails."""
    command = ["nvidia-smi", query, "--format=csv,noheader,nounits"]
    try:
        report = subprocess.check_output(command, text=True, errors="replace", timeout=30, stderr=subprocess.DEVNULL)
    except (OSError, subprocess.SubprocessError):
        return []
    return [line.split(", ") for line in report.splitlines() if line.count(", ") >= query.count(",")]
