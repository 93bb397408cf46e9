"""Put a run's files on a target's disks, which may be one disk, and which other runs are sending to."""

from __future__ import annotations

import json
import os
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from estimators.compute.remote import trees
from estimators.compute.remote.copies import Copy, send_copy
from estimators.compute.remote.shell import Shell, UnreachableError, first_then_all
from estimators.compute.remote.source import send_source
from estimators.compute.target import HELD_UP_FILE
from estimators.runtime.gang.folder import GangFolder
from estimators.runtime.records import write_atomically
from estimators.store.records import digest, sole_builder

LONGEST_PAUSE_SECONDS = 10


def until_sent(send: Callable[[], None], folder: GangFolder) -> None:
    """A dropped connection or a lapsed login holds the run up, until it is canceled, and does not fail it."""
    held_up, pause, said = Path(folder.file(HELD_UP_FILE)), 1, None
    held_up.unlink(missing_ok=True)
    while True:
        try:
            send()
            return held_up.unlink(missing_ok=True)
        except UnreachableError as error:
            reason = f"the target: {error.message} {error.hint or ''}".rstrip()
            if reason != said:
                said = reason
                print(f"Waiting for {said}", flush=True)
                write_atomically(str(held_up), said)
        pause = min(2 * pause, LONGEST_PAUSE_SECONDS)
        time.sleep(pause)


def send_copies(shells: Sequence[Shell], copies: Sequence[Copy], cache: str) -> int:
    """Return how many files were sent. One run at a time, or a job would read a file that another is replacing."""

    def send(copy: Copy) -> int:
        with sole_builder(Path(cache, "sent", digest(copy.remote)), f"the target's copy of {copy.own}"):
            return sum(first_then_all(shells, lambda shell: send_copy(shell, copy)))

    return sum(map(send, copies))


def send_run(
    shells: Sequence[Shell], folder: GangFolder, there: GangFolder, packs: str, files: Mapping[str, str | bytes]
) -> int:
    """Send the source, and the run's own `files`. Return how many files of the source were sent."""
    once, sources = f"sent-{os.urandom(4).hex()}", dict[int, Any]()

    def send(disk: int) -> int:
        sources[disk], count = send_source(shells[disk], folder, packs)
        own = {os.path.basename(there.source(0)): json.dumps(sources[0]).encode()}
        trees.send(shells[disk], there.path, {**files, **own}, after="mkdir -p console ranks", once=once)
        if sources[disk] != sources[0]:  # Its cache has other packs.
            own = {os.path.basename(there.source(disk)): json.dumps(sources[disk]).encode()}
            trees.send(shells[disk], there.path, own)
        return count

    return sum(first_then_all(range(len(shells)), send))
