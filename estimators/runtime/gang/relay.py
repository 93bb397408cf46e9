"""mpirun's stand-in for ssh: `python -m estimators.gang.relay HOST WORD...` has that node's agent run the words."""

import json
import os
import re
import socket
import sys
from contextlib import suppress

from ..roster import LOOPBACK
from .channel import Channel, keep_beating, read_token


def main(host: str, *words: str) -> None:
    relay = json.loads(os.environ["ESTIMATORS_RELAY"])
    with open(relay["hostfile"]) as file:
        node = [re.split("[ :]", line)[0] for line in file].index(host)
    channel = Channel(socket.create_connection((LOOPBACK, relay["port"])), read_token(relay["attempt"]), leads=False)
    channel.socket.settimeout(None)
    channel.wait_until_open()
    channel.send("relay", node=node, command=" ".join(words), lasts=relay["lasts"])
    keep_beating({0: channel})
    with suppress(OSError):  # Node 0's agent has its own account of a broken job.
        while not channel.receive():
            pass


if __name__ == "__main__":
    main(*sys.argv[1:])
