"""The leader's connections to the other agents, and what they have told it."""

import json
import resource
import selectors
from typing import Any, Dict, List, Optional, Set

from ..records import write_atomically
from ..roster import LOOPBACK
from . import network
from .channel import SILENCE_SECONDS, Channel, Message, keep_beating, read_token
from .node import Node

SPARE_DESCRIPTORS = 256


class Followers:
    """`facts` are what each node said of itself, `exits` its ranks' records, and `lost` why a node is gone."""

    def __init__(self, node: Node) -> None:
        self._token, self._count = read_token(node.folder.attempt), node.launch["node_count"]
        self._selector = selectors.DefaultSelector()
        self._channels: Dict[int, Channel] = {}
        self._node_of: Dict[Channel, Optional[int]] = {}
        self._relays: Dict[Optional[int], Channel] = {}
        self.facts: Dict[int, Message] = {}
        self.exits: Dict[int, Any] = {}
        self.lost: Dict[int, str] = {}
        self.interrupted: Set[int] = set()
        self.trouble: Optional[str] = None
        self.reached_at, self.port, self.have_begun = LOOPBACK, 0, False
        if self._count > 1:
            self._listen(node)

    @property
    def missing(self) -> List[int]:
        return [node for node in range(1, self._count) if node not in self._channels]

    @property
    def any_connected(self) -> bool:
        return bool(self._channels)

    def tell(self, kind: str, **fields: Any) -> None:
        for channel in list(self._channels.values()):
            channel.send(kind, **fields)

    def hear(self, seconds: float) -> None:
        for key, _ in self._selector.select(seconds):
            try:
                if key.data is None:
                    self._accept()
                elif key.data in self._node_of:
                    for message in key.data.receive():
                        self._handle(key.data, message)
            except OSError as error:
                self._drop(key.data, str(error))
        for channel in [channel for channel in self._node_of if channel.is_silent()]:
            self._drop(channel, f"nothing came from it for {SILENCE_SECONDS} s")

    def _listen(self, node: Node) -> None:
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if soft < 2 * self._count + SPARE_DESCRIPTORS:
            resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
        alone = node.settings["on_loopback"]
        self._listener = network.listen(self._token, LOOPBACK if alone else "")
        self.port = self._listener.getsockname()[1]
        self._selector.register(self._listener, selectors.EVENT_READ)
        known = network.interfaces()
        addresses = [address for name, (address, _) in known.items() if node.settings["network"] in (None, name)]
        outward = [address for address in addresses if address != LOOPBACK]
        if alone or len(outward) == 1:
            write_atomically(node.folder.leader, json.dumps([LOOPBACK] if alone else outward))
        keep_beating(self._channels)

    def _accept(self) -> None:
        channel = Channel(self._listener.accept()[0], self._token, leads=True)
        self._node_of[channel] = None
        self._selector.register(channel.socket, selectors.EVENT_READ, channel)

    def _handle(self, channel: Channel, message: Message) -> None:
        kind, node = message["kind"], self._node_of.get(channel)
        if kind == "join" and not self.have_begun:
            node = message["node"]
            self._drop(self._channels.get(node), None)
            self._channels[node], self._node_of[channel], self.facts[node] = channel, node, message["facts"]
            self.reached_at = channel.socket.getsockname()[0]
            channel.send("welcome")
        elif kind == "relay":
            if message["node"] in self._channels:
                self._channels[message["node"]].send("run", command=message["command"])
            self._relays[message["node"]] = channel
            if not message["lasts"]:
                self._release_relay(message["node"])
        elif kind == "ran":
            self._release_relay(node)
        elif kind == "exit":
            self.exits[message["rank"]] = message["record"]
        elif kind == "trouble":
            self.trouble = self.trouble or message["text"]
        elif kind == "interrupted" and node is not None:
            self.interrupted.add(node)
        elif kind == "finished":
            self._drop(channel, None)

    def _release_relay(self, node: Optional[int]) -> None:
        if node in self._relays:
            self._relays.pop(node).send("relayed")

    def _drop(self, channel: Optional[Channel], reason: Optional[str]) -> None:
        if channel is None or channel not in self._node_of:
            return
        node = self._node_of.pop(channel)
        self._selector.unregister(channel.socket)
        channel.socket.close()
        if node is not None:
            del self._channels[node]
            self._release_relay(node)
            if reason and self.have_begun:
                self.lost[node] = reason
