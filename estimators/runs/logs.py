"""Read a run's logs as they grow, in whole lines, so that ranks never interleave within one."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator

from estimators.runtime.records import RunFolder

CHUNK_BYTES = 1 << 18


class Tail:
    def __init__(self, path: str, label: str) -> None:
        self._path, self._label = path, label
        self._offset = 0

    def read(self, to_end: bool) -> Iterator[str]:
        """What is new. An unfinished line waits, unless it is very long or the log is complete."""
        size = os.path.getsize(self._path) if os.path.isfile(self._path) else 0
        while self._offset < size:
            with open(self._path, "rb") as file:
                file.seek(self._offset)
                data = file.read(min(CHUNK_BYTES, size - self._offset))
            end = max(data.rfind(b"\n"), data.rfind(b"\r")) + 1
            if not end and (to_end or len(data) == CHUNK_BYTES):
                end = len(data)
            if not end:
                return
            self._offset += end
            text = data[:end].decode(errors="replace")
            text += "" if text.endswith(("\n", "\r")) else "\n"
            yield re.sub(r"[^\r\n]*(?:\r\n|\r|\n)", lambda line: self._label + line[0], text) if self._label else text


class LogFollower:
    """The build's log and every rank's, or the one rank's alone."""

    def __init__(self, folder: RunFolder, world_size: int, rank: int | None = None) -> None:
        if rank is not None:
            self._tails = [Tail(folder.log(rank), "")]
            return
        ranks = [Tail(folder.log(each), f"[rank {each}] " * (world_size > 1)) for each in range(world_size)]
        self._tails = [Tail(folder.build_log, ""), *ranks, Tail(folder.launcher_log, "[launcher] ")]

    def read(self, to_end: bool) -> Iterator[str]:
        for tail in self._tails:
            yield from tail.read(to_end)
