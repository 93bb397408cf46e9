"""Keep the run's own folder up to date with what its nodes write."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from shlex import quote

from estimators.compute.remote import trees
from estimators.compute.remote.shell import Shell, on_all
from estimators.compute.remote.trees import Listing
from estimators.runtime.gang.folder import GangFolder

LARGEST_WHILE_RUNNING = 64 << 20
GROWING = re.compile(r"console/[^/]+\.log|(.*/)?ranks/\d+\.journal")
# They decide the run's status, so they appear here only once all else has.
DECIDING = re.compile(r"ranks/(\d+(\.attempt-\d+)?\.exit|end(\.attempt-\d+)?)")
NOT_FETCHED = re.compile(r"ranks/(client\.journal|.*\.[0-9a-f]{8}\.tmp|.*/\.[0-9a-f]{12}\.part)|console/build\.log")


class Mirror:
    """With one disk, that has every node's files. With more, each node has its own, in order."""

    def __init__(self, folder: GangFolder, run: str, kept: Sequence[str], disks: Sequence[Shell], nodes: int) -> None:
        self._root, self._run, self._kept, self._disks, self._nodes = Path(folder.path), run, kept, disks, nodes
        self._folder, self._held = folder, self._root / "held"

    def look(self, disk: int, final: bool = False) -> Listing:
        works = ["work", "nodes/*/work"] if len(self._disks) == 1 else [self._work(disk)]
        kept = (f"{work}/{quote(name)}" for work in works for name in self._kept)
        return trees.listing(self._disks[disk], self._run, " ".join(["console", "ranks", *kept]), final)

    def shows_the_end(self, listings: Mapping[int, Listing]) -> bool:
        return any(os.path.relpath(self._folder.end, self._root) in listing for listing in listings.values())

    def fetch_start(self, listings: Mapping[int, Listing]) -> bool:
        """Fetch only the time at which the ranks started, and return whether that is news."""
        name = os.path.relpath(self._folder.started, self._root)
        disk = next((disk for disk in sorted(listings) if name in listings[disk]), None)
        if disk is None or os.path.exists(self._folder.started):
            return False
        trees.fetch(self._disks[disk], self._run, {name: listings[disk][name]}, self._root)
        return os.path.exists(self._folder.started)

    def update(self, listings: Mapping[int, Listing], final: bool) -> None:
        """After a final update, `held_ending` can be read, and `release` shows how the ranks ended."""
        chosen: dict[str, int] = {}
        for disk, listing in sorted(listings.items()):
            for name, entry in listing.items():
                # Hosts that share a disk may each see more or less of a growing file.
                if name not in chosen or (GROWING.fullmatch(name) and entry.size > listings[chosen[name]][name].size):
                    chosen[name] = disk
        own = {disk: {name: listings[disk][name] for name in chosen if chosen[name] == disk} for disk in listings}
        for disk in listings if os.path.exists(self._folder.started) else ():
            self._remove_what_is_gone(disk, listings[disk])
        on_all(listings, lambda disk: self._fetch(self._disks[disk], own[disk], final))

    def held_ending(self) -> dict[str, object] | None:
        return GangFolder(str(self._held), self._folder.attempt).ending()

    def release(self) -> None:
        for path in self._held.glob("ranks/*"):
            path.replace(self._root / "ranks" / path.name)
        shutil.rmtree(self._held, ignore_errors=True)

    def _fetch(self, shell: Shell, listing: Listing, final: bool) -> None:
        growing: dict[str, int] = {}
        deciding: Listing = {}
        others: Listing = {}
        for name, entry in listing.items():
            own = trees.own_entry(self._root / name)
            # A disk that keeps whole seconds, as Lustre does, hides a second write in the same one.
            may_differ = final and entry.kind == trees.FILE and entry.time % 1 == 0
            if NOT_FETCHED.fullmatch(name) or (entry.is_like(own) and not may_differ):
                continue
            if GROWING.fullmatch(name) and entry.kind == trees.FILE and not name.startswith(("work/", "nodes/")):
                growing |= {name: entry.size} if own is None or own.size < entry.size else {}
            elif DECIDING.fullmatch(name):
                deciding |= {name: entry} if final else {}
            elif final or entry.size <= LARGEST_WHILE_RUNNING:
                others[name] = entry
        trees.fetch_tails(shell, self._run, growing, self._root)
        trees.fetch(shell, self._run, others, self._root, final)
        trees.fetch(shell, self._run, deciding, self._held, final)

    def _remove_what_is_gone(self, disk: int, listing: Listing) -> None:
        """Such as the older checkpoints of a script that keeps only the last few."""
        if "ranks" not in listing:
            return  # The whole run has gone there, so this is the only copy.
        nodes = range(self._nodes) if len(self._disks) == 1 else [disk]
        kept = [f"{self._work(node)}/{name}" for node in nodes for name in self._kept]
        for name in trees.own_listing(self._root, kept).keys() - listing.keys():
            trees.remove(self._root / name)

    def _work(self, node: int) -> str:
        return os.path.relpath(self._folder.node_work(node), self._root)
