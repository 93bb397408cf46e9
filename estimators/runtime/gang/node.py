"""What an agent does on its own node."""

import json
import os
import signal
import subprocess
import sys
from contextlib import suppress
from typing import Any, Dict, List, Mapping, Optional, Sequence

from ..records import write_atomically
from ..roster import free_ports, port_names, roster
from ..system import usable_cores
from . import descendants, network, working_folder
from .folder import GangFolder, read_json

# A launcher that finds these would start its daemons through the scheduler, and not through the agents.
SCHEDULER_PREFIXES = ("SLURM_", "SLURMD_", "PMI_", "PMIX_RANK", "PMIX_NAMESPACE", "PMIX_SERVER_", "PBS_", "LSB_")


class Node:
    def __init__(self, path: str, index: int) -> None:
        self.index = index
        self.launch: Dict[str, Any] = read_json(GangFolder(path).launch)
        self.settings: Dict[str, Any] = self.launch["gang"]
        self.folder = GangFolder(path, self.launch["attempt"])
        self.ranks = [rank for rank, node in enumerate(self.launch["placement"]) if node == index]
        allotted = os.environ.get("SLURM_CPUS_ON_NODE") if self.settings["scheduler"] else None
        self.cores = int(self.settings["cores"] or allotted or usable_cores())
        self.interrupted = False
        self._tends_work = self.settings["packs"] and not (index and self.settings["shares_work"])
        self._reported: Dict[int, Any] = {}
        self._children: List[subprocess.Popen[bytes]] = []
        descendants.adopt_orphans()
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(number, self._interrupt)

    def make_ready(self) -> None:
        """A job that the scheduler starts again finds the records of its last try."""
        stale = [path(rank) for rank in self.ranks for path in (self.folder.exit_record, self.folder.world_record)]
        for path in (*stale, self.folder.halt, self.folder.over):
            with suppress(FileNotFoundError):
                os.unlink(path)
        if self._tends_work:
            working_folder.lay_out(self.folder, self.index, self.launch)

    def describe(self, reached_at: str) -> Dict[str, Any]:
        names = port_names(self.launch, self.index)
        facts = {"ports": dict(zip(names, free_ports(len(names), ""))), "crowded": len(self.ranks) > self.cores}
        return dict(network.describe(reached_at, self.settings["network"]), **facts)

    def begin(self, hosts: Sequence[str], ports: Mapping[str, int]) -> None:
        """Given each node's address and all the ports, start the ranks, unless mpirun does."""
        values = roster(self.launch, hosts, ports)
        if read_json(self.folder.roster) != values:
            write_atomically(self.folder.roster, json.dumps(values))
        self._set_variables(hosts[self.index])
        if self.launch["gang"]["mpi"] is None:
            for rank in self.ranks:
                self.start([*self.wrapper(), str(rank)])

    def wrapper(self) -> List[str]:
        return [sys.executable, "-E", "-S", "-m", "estimators.wrapper", self.folder.path]

    def start(self, command: Sequence[str], variables: Optional[Mapping[str, str]] = None) -> "subprocess.Popen[bytes]":
        environment = dict(variables or {}, **os.environ)
        # A scheduler sends SIGTERM to every process, and MPI's launcher would kill the ranks before their checkpoint.
        before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
        try:
            self._children.append(subprocess.Popen(command, env=environment, stdin=subprocess.DEVNULL))
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, before)
        return self._children[-1]

    def new_exits(self) -> Dict[int, Any]:
        records = {rank: read_json(self.folder.exit_record(rank)) for rank in self.ranks if rank not in self._reported}
        found = {rank: record for rank, record in records.items() if record}
        self._reported.update(found)
        return found

    def trouble(self) -> Optional[str]:
        """Why some rank of this node will never record its end."""
        if self.settings["mpi"] is None:
            ended = (rank for rank, child in zip(self.ranks, self._children) if child.poll() is not None)
            silent = next((rank for rank in ended if not os.path.exists(self.folder.exit_record(rank))), None)
            return None if silent is None else f"The wrapper of rank {silent} was killed."
        code = next(filter(None, (child.poll() for child in self._children)), None)
        return f"MPI's daemon on node {self.index} ended with status {code}." if code and self.index else None

    def touch(self, path: str) -> None:
        with suppress(OSError):  # On a full disk the ranks are killed instead.
            open(path, "a").close()

    def kill_everything(self) -> None:
        descendants.kill_all([child.pid for child in self._children if child.poll() is None])

    def finish(self) -> None:
        self.kill_everything()
        if self._tends_work:
            working_folder.publish(self.folder, self.index, self.launch)

    def record_end(self, text: str, lost: Sequence[int] = (), out_of_time: bool = False) -> None:
        if self.folder.ending() is None:
            ending = {"text": text, "lost": list(lost), "out_of_time": out_of_time}
            write_atomically(self.folder.end, json.dumps(ending))

    def _set_variables(self, address: str) -> None:
        share = str(max(1, self.cores // max(1, len(self.ranks))))
        defaults = dict.fromkeys(self.settings["thread_variables"], share)
        for name, (own, _) in network.interfaces().items():
            if own == address:
                # Gloo would listen wherever the host's name resolves, which is often on loopback.
                defaults["GLOO_SOCKET_IFNAME"] = name
                defaults.update({"NCCL_SOCKET_IFNAME": name} if self.settings["network"] else {})
        for name, value in defaults.items():
            os.environ.setdefault(name, value)
        job = os.environ.get("SLURM_JOB_ID") if self.settings["scheduler"] else None
        for name in [name for name in os.environ if name.startswith(SCHEDULER_PREFIXES)]:
            del os.environ[name]
        os.environ.update({"ESTIMATORS_SLURM_JOB_ID": job} if job else {})

    def _interrupt(self, *_: Any) -> None:
        self.interrupted = True
