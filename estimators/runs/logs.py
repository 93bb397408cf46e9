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
    """The build's log and every rank's, or the one rank's alone, attempt after attempt."""

    def __init__(self, path: str, world_size: int, rank: int | None = None) -> None:
        self._world_size, self._rank = world_size, rank
        self._folder = RunFolder(path)
        build = [Tail(self._folder.build_log, "")] if rank is None else []
        self._tails = build + self._attempt_tails()

    def read(self, to_end: bool) -> Iterator[str]:
        while True:
            following = RunFolder(self._folder.path, self._folder.attempt + 1)
            restarted = os.path.exists(following.launcher_log)
            for tail in self._tails:
                yield from tail.read(to_end or restarted)
            if not restarted:
                return
            self._folder = following
            self._tails = self._attempt_tails()
            yield f"Attempt {following.attempt}\n"

    def _attempt_tails(self) -> list[Tail]:
        folder, several = self._folder, self._world_size > 1
        if self._rank is not None:
            return [Tail(folder.log(self._rank), "")]
        ranks = [Tail(folder.log(rank), f"[rank {rank}] " if several else "") for rank in range(self._world_size)]
        return [*ranks, Tail(folder.launcher_log, "[launcher] ")]
