"""The agent of node 0. It gathers the nodes, starts the job, and decides when the job is over."""

import json
import os
import signal
import subprocess
import time
from contextlib import suppress
from typing import Callable, List, Optional

from .. import completion
from ..records import write_atomically
from . import mpirun
from .folder import PAUSED, read_json
from .followers import Followers
from .node import Node

ELAPSED_EVERY_SECONDS = 10
MPIRUN_EXIT_SECONDS = 5
# A wait this much longer than asked for was the scheduler's suspending the job.
SUSPENDED_SECONDS = 10
# Slurm sets this for a job that is to be requeued before its time limit.
PAUSE_VARIABLE = "ESTIMATORS_PAUSE_AT"


class Leader:
    def __init__(self, node: Node) -> None:
        self._node, self._folder = node, node.folder
        self._followers = Followers(node)
        self._mpirun: Optional[subprocess.Popen[bytes]] = None
        self._began = self._noted = time.monotonic()
        self._elapsed_before = read_json(self._folder.elapsed) or 0
        self._pause_at = float(os.environ.pop(PAUSE_VARIABLE, "inf"))

    def run(self) -> int:
        node, followers = self._node, self._followers
        self._wait(lambda: not followers.missing or self._was_told(), node.settings["join_seconds"])
        missing = followers.missing
        if not missing:
            self._begin()
            self._wait(lambda: self._decision() is not None or self._was_told() or self._is_broken())
        was_told, out_of_time = self._was_told(), self._is_out_of_time()
        if not missing:
            self._end_ranks(completion.STOP_GRACE_SECONDS if was_told else completion.FAILURE_GRACE_SECONDS)
        text = self._account(missing)
        followers.tell("finish")
        node.finish()
        self._wait(lambda: not followers.any_connected)
        self._note_elapsed()
        succeeded = self._decision() == completion.SUCCEEDED
        is_wanted = not (succeeded or out_of_time or os.path.exists(self._folder.stop_request))
        if is_wanted and node.settings["resumable"] and self._is_paused():
            return PAUSED
        node.record_end(text, sorted({*followers.lost, *missing, *self._interrupted()}), out_of_time)
        return 0 if succeeded else 1

    def _begin(self) -> None:
        node, followers = self._node, self._followers
        facts = [node.describe(followers.reached_at), *(followers.facts[index] for index in sorted(followers.facts))]
        hosts = [each["address"] for each in facts]
        ports = {name: port for each in facts for name, port in each["ports"].items()}
        followers.have_begun, self._began = True, time.monotonic()
        followers.tell("begin", hosts=hosts, ports=ports)
        node.begin(hosts, ports)
        if node.settings["mpi"] is not None:
            self._mpirun = node.start(*mpirun.command(node, facts, followers.port))
        if not os.path.exists(self._folder.started):
            write_atomically(self._folder.started, json.dumps(time.time()))

    def _end_ranks(self, grace: float) -> None:
        """Ask those that still run to stop, and give them time. A launcher that ends by itself cleans up."""
        if not self._have_all_ended():
            self._everywhere("halt")
            self._wait(lambda: self._have_all_ended() or self._has_mpirun_ended(), grace)
            self._everywhere("over")
        if self._mpirun:
            if not self._have_all_ended():
                self._mpirun.send_signal(signal.SIGINT)
            self._wait(self._has_mpirun_ended, MPIRUN_EXIT_SECONDS if self._have_all_ended() else 1)
            if self._mpirun.returncode != 0:
                self._wait(lambda: bool(self._followers.lost), 0.3)  # mpirun may have been the first to notice.

    def _everywhere(self, marker: str) -> None:
        self._followers.tell(marker)
        self._node.touch(getattr(self._folder, marker))

    def _wait(self, is_done: Callable[[], bool], seconds: float = float("inf")) -> None:
        started = time.monotonic()
        while not is_done() and time.monotonic() - started < seconds:
            before = time.monotonic()
            self._followers.hear(min(0.2, 0.005 + (before - started) / 100))
            if time.monotonic() - before > SUSPENDED_SECONDS:
                self._began += time.monotonic() - before
            self._followers.exits.update(self._node.new_exits())
            if time.monotonic() - self._noted > ELAPSED_EVERY_SECONDS:
                self._note_elapsed()
                with suppress(OSError):  # Or NFS may say for a minute that there is no request to stop.
                    os.listdir(self._folder.path)

    def _decision(self) -> Optional[str]:
        self._followers.exits.update(self._node.new_exits())
        return completion.decide(self._node.launch["roles"], self._followers.exits)

    def _have_all_ended(self) -> bool:
        placement, followers = self._node.launch["placement"], self._followers
        return all(rank in followers.exits or node in followers.lost for rank, node in enumerate(placement))

    def _has_mpirun_ended(self) -> bool:
        return self._mpirun is not None and self._mpirun.poll() is not None

    def _is_broken(self) -> bool:
        trouble = self._followers.lost or self._followers.trouble or self._node.trouble()
        return bool(trouble) or self._has_mpirun_ended() or self._have_all_ended()

    def _was_told(self) -> bool:
        return self._is_paused() or self._is_out_of_time() or os.path.exists(self._folder.stop_request)

    def _is_paused(self) -> bool:
        return bool(self._interrupted()) or time.time() > self._pause_at

    def _interrupted(self) -> List[int]:
        return sorted(self._followers.interrupted) + ([0] if self._node.interrupted else [])

    def _is_out_of_time(self) -> bool:
        return bool(self._elapsed() > (self._node.settings["time_limit"] or float("inf")))

    def _elapsed(self) -> float:
        """The time limit covers all the attempts, and no wait in a queue or while suspended."""
        running = time.monotonic() - self._began if self._followers.have_begun else 0
        return float(self._elapsed_before + running)

    def _note_elapsed(self) -> None:
        self._noted = time.monotonic()
        if self._node.settings["time_limit"]:
            with suppress(OSError):  # A full disk is for the ranks to report.
                write_atomically(self._folder.elapsed, json.dumps(self._elapsed()))

    def _account(self, missing: List[int]) -> str:
        followers = self._followers
        for node, reason in sorted(followers.lost.items()):
            return f"Node {node} ({followers.facts[node]['host']}) was lost: {reason}."
        for node in self._interrupted():
            return f"Node {node} was lost: something outside the run told it to stop."
        if missing:
            return f"Node {missing[0]} never joined node 0. The nodes must be able to connect to each other."
        if self._mpirun:
            return followers.trouble or f"mpirun exited with status {self._mpirun.poll()}."
        return followers.trouble or self._node.trouble() or "The ranks have ended."
