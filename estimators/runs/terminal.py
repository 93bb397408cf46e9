"""Lend this process's terminal, or its plain streams, to a run's first rank. runtime/terminal.py is the other half."""

from __future__ import annotations

import fcntl
import json
import os
import select
import signal
import socket
import termios
import tty
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress

from estimators.runtime.records import TERMINAL_SOCKET
from estimators.store.secrets import make_private_folder

LOOK_SECONDS = 0.05
CHUNK_BYTES = 1 << 16


class Terminal:
    """Make it before the job starts: the rank attaches because it finds the socket."""

    def __init__(self, run_id: str) -> None:
        self._listener = socket.socket(socket.AF_UNIX)
        here = os.open(".", os.O_RDONLY)
        try:
            os.chdir(make_private_folder(run_id))  # A socket's path may have only a hundred bytes.
            self._listener.bind(TERMINAL_SOCKET)
        finally:
            os.fchdir(here)
            os.close(here)
        self._listener.listen()

    def lend(
        self,
        is_over: Callable[[], bool],
        command: Sequence[str] | None = None,
        variables: Mapping[str, str] = {},
        log: Callable[[bytes], None] | None = None,
    ) -> bool:
        """Return once `is_over`, and say whether the rank came. An empty `command` is a shell, and None the rank's."""
        with self._listener:
            while not select.select([self._listener], [], [], LOOK_SECONDS)[0]:
                if is_over():
                    return False
            rank = self._listener.accept()[0]
        has_terminal = os.isatty(0) and os.isatty(1)
        variables = {**variables, "TERM": os.environ.get("TERM", "xterm")} if has_terminal else variables
        order = json.dumps({"terminal": has_terminal, "command": command, "variables": variables})
        with rank, ExitStack() as stack:
            streams, output = [0, 1, 2], None
            if log and not has_terminal:
                output, streams[1] = os.pipe()
                streams[2] = streams[1]
                stack.callback(os.close, streams[1])
            socket.send_fds(rank, [b"\n"], streams)
            rank.sendall(order.encode() + b"\n")
            if has_terminal and (output := next(iter(socket.recv_fds(rank, 1, 1)[1]), None)) is None:
                return False
            if output is not None:
                stack.callback(os.close, output)
                if has_terminal:
                    stack.enter_context(_passing_every_key(output))
            _relay(output, has_terminal, log, is_over)
        return True


@contextmanager
def ending_cleanly() -> Iterator[None]:
    """A closed window or a `kill` becomes an exception, so that the job is stopped on the way out."""

    def leave(number: int, _: object) -> None:
        signal.signal(number, signal.SIG_IGN)
        raise SystemExit(128 + number)

    before = {number: signal.signal(number, leave) for number in (signal.SIGHUP, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


@contextmanager
def _passing_every_key(theirs: int) -> Iterator[None]:
    """Ctrl-C and the window's size go to the rank too."""

    def resize(*_: object) -> None:
        with suppress(OSError):
            fcntl.ioctl(theirs, termios.TIOCSWINSZ, fcntl.ioctl(0, termios.TIOCGWINSZ, bytes(8)))

    mode, on_resize = termios.tcgetattr(0), signal.signal(signal.SIGWINCH, resize)
    tty.setraw(0, termios.TCSANOW)
    try:
        yield
    finally:
        signal.signal(signal.SIGWINCH, on_resize)
        with suppress(termios.error):  # The window has closed.
            termios.tcsetattr(0, termios.TCSADRAIN, mode)


def _relay(rank: int | None, with_keys: bool, log: Callable[[bytes], None] | None, is_over: Callable[[], bool]) -> None:
    """Keys wait until the rank has room for them, so that a long paste cannot block its output."""
    keys, ended = b"", False
    if rank is not None:
        os.set_blocking(rank, False)
    while True:
        ours = [] if rank is None else [rank]
        waiting_for = [*ours, 0] if with_keys and not keys and not ended else ours
        readable, writable, _ = select.select(waiting_for, ours if keys else [], [], 0 if ended else LOOK_SECONDS)
        if 0 in readable and not (keys := _read(0)):
            raise SystemExit(128 + signal.SIGHUP)
        if rank is not None and writable:
            with suppress(BlockingIOError):
                keys = keys[os.write(rank, keys) :]
        if rank is not None and rank in readable:
            if text := _read(rank):
                _show(text, log)
            else:
                rank, with_keys = None, False
        elif ended:
            return
        ended = ended or is_over()


def _read(descriptor: int) -> bytes:
    try:
        return os.read(descriptor, CHUNK_BYTES)
    except OSError:  # A terminal's way to say that its other end has closed.
        return b""


def _show(text: bytes, log: Callable[[bytes], None] | None) -> None:
    if log:
        log(text.replace(b"\r\n", b"\n"))
    while text:
        text = text[os.write(1, text) :]
