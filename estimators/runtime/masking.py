"""Keep the secrets that a job prints or logs out of its run's folder."""

import json
import os
import re
from contextlib import contextmanager, suppress
from functools import lru_cache
from typing import Any, Iterable, Iterator, List

from .secrets import hidden_values

MASK = "***"
# Masking less would garble a log, and hide nothing that could not be guessed.
SHORTEST, SHORTEST_LINE = 4, 16
BLOCK_BYTES = 1 << 16
# More than a pipe holds, so that a daemon which goes on printing cannot hold up its rank's end.
LAST_BLOCKS = 32


def spellings(values: Iterable[str]) -> List[str]:
    """Each value as it is, as `repr`, JSON and a URL write it, and line by line. Longest first."""
    found = set()
    for value in values:
        from urllib.parse import quote

        raw = value.encode("utf-8", "surrogateescape")
        found.update([value, value.strip(), repr(value)[1:-1], repr(raw)[2:-1], json.dumps(value)[1:-1]])
        found.update([quote(raw), quote(raw, safe="")])
        found.update(line.strip() for line in value.splitlines() if len(line.strip()) >= SHORTEST_LINE)
    return sorted((text for text in found if len(text) >= SHORTEST), key=len, reverse=True)


@lru_cache(maxsize=1)
def job_spellings() -> List[str]:
    return spellings(value for value in hidden_values() if len(value) >= SHORTEST)


def masked(value: Any) -> Any:
    """A JSON value with the job's secrets taken out of its strings."""
    if not job_spellings():
        return value
    if isinstance(value, dict):
        return {key: masked(item) for key, item in value.items()}
    if isinstance(value, list):
        return [masked(item) for item in value]
    if isinstance(value, str):
        for text in job_spellings():
            value = value.replace(text, MASK)
    return value


class StreamMask:
    """Masks a stream that arrives in pieces. An ending that may begin a secret waits for the next piece."""

    def __init__(self, texts: Iterable[str]) -> None:
        self._secrets = [text.encode("utf-8", "surrogateescape") for text in texts]
        self._pattern = re.compile(b"|".join(map(re.escape, self._secrets)))
        self._held = b""

    def feed(self, piece: bytes) -> bytes:
        data = self._held + piece
        end = min(_unfinished(data, secret) for secret in self._secrets)
        for match in self._pattern.finditer(data):
            if match.start() < end < match.end():
                end = match.start()
        self._held = data[end:]
        return self._pattern.sub(MASK.encode(), data[:end])

    def rest(self) -> bytes:
        return self._pattern.sub(MASK.encode(), self._held)


def _unfinished(data: bytes, secret: bytes) -> int:
    """Where a beginning of the secret starts that runs to the end of the data; that end if none does."""
    start = data.find(secret[:1], max(0, len(data) - len(secret) + 1))
    while start >= 0 and not secret.startswith(data[start:]):
        start = data.find(secret[:1], start + 1)
    return len(data) if start < 0 else start


@contextmanager
def rank_log(path: str) -> Iterator[int]:
    """A descriptor for a rank's output: the log itself, or in a job with secrets a pipe that masks them."""
    log = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o666)
    try:
        if job_spellings():
            yield from _through_mask(log, StreamMask(job_spellings()))
        else:
            yield log
    finally:
        os.close(log)


def _through_mask(log: int, mask: StreamMask) -> Iterator[int]:
    import threading

    (output, rank_end), (ended, end) = os.pipe(), os.pipe()
    copier = threading.Thread(target=_copy, args=(output, ended, log, mask), daemon=True)
    copier.start()
    try:
        yield rank_end
    finally:
        os.write(end, b".")
        copier.join()
        for descriptor in (output, rank_end, ended, end):
            os.close(descriptor)


def _copy(output: int, ended: int, log: int, mask: StreamMask) -> None:
    import select
    import signal

    # The wrapper's main thread has to get them, to be woken from its wait.
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGALRM, signal.SIGINT, signal.SIGTERM])
    left = LAST_BLOCKS
    while left:
        ready = select.select([output, ended], [], [])[0]
        if output not in ready:
            break
        _write(log, mask.feed(os.read(output, BLOCK_BYTES)))
        if ended in ready:
            left -= 1
    _write(log, mask.rest())


def _write(log: int, data: bytes) -> None:
    with suppress(OSError):  # On a full disk the pipe must still be emptied, or the rank would hang.
        while data:
            data = data[os.write(log, data) :]
