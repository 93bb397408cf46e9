"""The agent of every node but the first: it does as the leader says, and ends its ranks if the leader is lost."""

import selectors
import socket
import subprocess
import sys
import time
from contextlib import suppress
from typing import List, Optional, Sequence

from ..system import SHELL
from . import network
from .channel import SILENCE_SECONDS, Channel, Message, keep_beating, read_token
from .folder import PAUSED, read_json
from .node import Node

CONNECT_SECONDS = 2
# The leader's account of an end is the better one, if it can still give it.
LEADER_FIRST_SECONDS = 2


class Follower:
    def __init__(self, node: Node, leaders: Sequence[str]) -> None:
        self._node, self._leaders = node, leaders
        self._token = read_token(node.folder.attempt)
        self._waiting: List[Message] = []
        self._daemon: Optional[subprocess.Popen[bytes]] = None

    def run(self) -> int:
        channel = self._join()
        keep_beating({0: channel})
        try:
            self._obey(channel)
        except OSError as error:
            return self._end_alone(str(error))
        self._node.finish()
        self._report(channel)
        channel.send("finished")
        with suppress(OSError):
            channel.socket.shutdown(socket.SHUT_WR)
            while channel.socket.recv(1 << 16):
                pass  # Closing with unread beats would discard the last messages.
        return 0

    def _join(self) -> Channel:
        node, started = self._node, time.monotonic()
        while time.monotonic() - started < node.settings["join_seconds"]:
            if node.interrupted or node.folder.ending() is not None:
                sys.exit(1)
            # The leader's own word, where the nodes share a disk, needs no name server.
            for address in [*(read_json(node.folder.leader) or ()), *self._leaders]:
                channel = self._try(address)
                if channel:
                    return channel
            time.sleep(min(1, 0.02 + (time.monotonic() - started) / 20))
        sys.exit(
            f"Node {node.index} could not reach node 0 at {', '.join(self._leaders) or 'its addresses'}. The nodes "
            f"must be able to connect to each other, on ports {network.FIRST_PORT} and up."
        )

    def _try(self, address: str) -> Optional[Channel]:
        for port in network.leader_ports(self._token):
            connection = socket.socket()
            try:
                connection.settimeout(CONNECT_SECONDS)
                connection.connect((address, port))
            except OSError as error:
                connection.close()
                if isinstance(error, ConnectionRefusedError):
                    continue
                return None
            try:
                channel = Channel(connection, self._token, leads=False)
                channel.wait_until_open()
                channel.send("join", node=self._node.index, facts=self._node.describe(connection.getsockname()[0]))
                while not self._waiting:
                    self._waiting = channel.receive()
                return channel
            except OSError:
                connection.close()
        return None

    def _obey(self, channel: Channel) -> None:
        node, started, complaint = self._node, time.monotonic(), None
        selector = selectors.DefaultSelector()
        selector.register(channel.socket, selectors.EVENT_READ)
        while True:
            for message in self._waiting:
                if message["kind"] == "begin":
                    node.begin(message["hosts"], message["ports"])
                elif message["kind"] == "run":
                    # Not dash, which would unblock the signals that the agent blocked.
                    self._daemon = node.start([SHELL, "-c", message["command"]])
                elif message["kind"] in ("halt", "over"):
                    node.touch(getattr(node.folder, message["kind"]))
                elif message["kind"] == "finish":
                    return
            self._report(channel)
            if complaint is None and (node.interrupted or node.trouble()):
                complaint = "interrupted" if node.interrupted else "trouble"
                channel.send(complaint, text=node.trouble())
            is_ready = selector.select(min(0.2, 0.01 + (time.monotonic() - started) / 100))
            self._waiting = channel.receive() if is_ready else []
            if channel.is_silent():
                raise OSError(f"nothing came from it for {SILENCE_SECONDS} s")

    def _report(self, channel: Channel) -> None:
        for rank, record in self._node.new_exits().items():
            channel.send("exit", rank=rank, record=record)
        if self._daemon and self._daemon.poll() is not None:
            self._daemon = None
            channel.send("ran")

    def _end_alone(self, reason: str) -> int:
        node = self._node
        node.finish()
        time.sleep(LEADER_FIRST_SECONDS)
        if node.interrupted and node.settings["resumable"]:
            return PAUSED
        node.record_end(f"Node 0 was lost, as node {node.index} saw it: {reason}.", lost=[0])
        return 1
