"""The machine's queue, for all its users and workspaces. It has no daemon: each supervisor waits for its turn.

A run starts when it fits beside the runs that hold a share and all those that have waited longer, so
small runs cannot starve a large one. One that a running job submits uses that job's share,
since the job may wait for it.
"""

from __future__ import annotations

import os
import re
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext, suppress
from functools import cached_property
from pathlib import Path

from estimators.compute import processes
from estimators.compute.gpu_use import busy_cards, candidate_cards
from estimators.errors import WorkspaceError, counted
from estimators.job import Job
from estimators.runs import claims
from estimators.runs.claims import HELD, STALLED, WAITING, Claim, Found
from estimators.runs.ownership import user_name
from estimators.runs.record import FINAL, ticks
from estimators.runs.supervision import current_record
from estimators.runtime.records import RunFolder
from estimators.runtime.system import usable_cores
from estimators.store.folders import Store
from estimators.store.kinds import TRUTHS

# A waiting supervisor touches its claim several times a second, unless it has been stopped.
SILENT_SECONDS = 60
DRIVER_SECONDS = 2


class Ticket:
    def __init__(self, store: Store, folder: RunFolder, submitted: float) -> None:
        self._store, self._run = store, folder.path
        self._name = f"{submitted:020.6f}+{processes.mark_of(folder.path)}"
        self._submitter = processes.submitter()
        self._lock: int | None = None
        self._published: Claim | None = None
        self._driver_report: tuple[object, dict[str, str]] = (None, {})

    def join(self) -> None:
        """Keep the run's place. Until its supervisor says what it needs, that may be everything."""
        os.close(claims.publish(self._queue / self._name, Claim(self._run, WAITING, usable_cores())))

    def resume(self, job: Job) -> None:
        """A new supervisor takes over the share of a job that is running."""
        with suppress(OSError):
            found = claims.read_claim(self._queue / self._name)
            self._publish(found.claim if found else Claim(self._run, HELD, cores_needed(job)))

    def leave(self) -> None:
        with suppress(OSError):
            (self._queue / self._name).unlink()
        if self._lock is not None:
            os.close(self._lock)
        self._lock = self._published = None

    def wait_for_turn(self, job: Job) -> Iterator[str]:
        """Yield what the run waits for until it holds its share, whose cards this process then names."""
        cards = candidate_cards() if job.gpus != 0 else {}
        for _ in ticks():
            try:
                claim, reason = self._take_turn(job, cards)
            except FileNotFoundError:
                self._forget_folder()
                claim, reason = self._take_turn(job, cards)
            if claim.state == HELD:
                _show_only([cards[uuid] for uuid in claim.cards])
                return
            yield reason

    def _take_turn(self, job: Job, cards: Mapping[str, str]) -> tuple[Claim, str]:
        if self._lock is not None and not os.fstat(self._lock).st_nlink:
            self._forget_folder()
        if self._published is None:
            self._publish(self._waiting(job, cards))
        claim, reason = self._try(job, cards, revive=True)
        with claims.alone_in(self._queue) if claim.state == HELD else nullcontext():
            if claim.state == HELD:
                claim, reason = self._try(job, cards, revive=False)
            self._publish(claim)
        return claim, reason

    def _forget_folder(self) -> None:
        """Something has cleaned it out."""
        vars(self).pop("_queue", None)
        self._published = None

    def _waiting(self, job: Job, cards: Mapping[str, str]) -> Claim:
        return Claim(self._run, WAITING, cores_needed(job), [*cards], self._submitter)

    @cached_property
    def _queue(self) -> Path:
        return claims.queue_folder(self._store)

    def _publish(self, claim: Claim) -> None:
        if claim == self._published and self._lock is not None:
            os.utime(self._lock)
            return
        before, self._lock = self._lock, claims.publish(self._queue / self._name, claim)
        self._published = claim
        if before is not None:
            os.close(before)

    def _try(self, job: Job, cards: Mapping[str, str], revive: bool) -> tuple[Claim, str]:
        """The claim that the run can make now, and what it waits for. One larger than the machine fits alone."""
        waiting, (rivals, lent) = self._waiting(job, cards), self._rivals(revive)
        holders: list[Found] = []
        ahead: list[Found] = []
        spare = usable_cores() - waiting.cores
        for other in rivals:
            (holders if other.claim.state == HELD else ahead).append(other)
            spare -= other.claim.cores
            if ahead and (spare < 0 or cards.keys() & set(ahead[-1].claim.cards)):
                return waiting, f"its turn, after {_named(ahead[:1])}"
        holding = [each for each in holders if cards.keys() & set(each.claim.cards)]
        taken = {uuid for each in holding for uuid in each.claim.cards}
        outside = {uuid: what for uuid, what in self._busy(cards, taken).items() if uuid not in {*taken, *lent}}
        usable = [uuid for uuid in cards if uuid not in outside]
        free = [uuid for uuid in usable if uuid not in taken]
        # A job that asks for all the cards does without the busy ones, as long as each rank has one.
        gpus = min(max(len(usable), job.world_size) if job.gpus is None else job.gpus * job.node_count, len(cards))
        if gpus > len(free):
            causes = [f"GPU {cards[uuid]} is busy with {what} outside the queue" for uuid, what in outside.items()]
            if holding:
                causes.append(f"{len(usable) - len(free)} held by {_named(holding)}")
            state = STALLED if gpus > len(usable) else WAITING
            return waiting._replace(state=state), f"{counted(gpus, 'GPU')} ({'; '.join(causes)})"
        if spare < 0 and any(each.claim.cores for each in holders):
            held = f"{sum(each.claim.cores for each in holders)} of {usable_cores()} held by {_named(holders)}"
            return waiting, f"{counted(waiting.cores, 'core')} ({held})"
        return waiting._replace(state=HELD, cards=free[:gpus]), ""

    def _rivals(self, revive: bool) -> tuple[Iterable[Found], Sequence[str]]:
        """Those that the run may have to wait for, and the cards that its submitter lends it.

        Any other run may be waiting for the submitter, so one of the submitter's runs can always have cores.
        """
        if not self._submitter:
            return self._others(revive), ()
        others = list(self._others(revive))
        holders = [each for each in others if each.claim.state == HELD]
        host = next((each for each in holders if str(processes.mark_of(each.claim.run)) == self._submitter), None)
        if host is None:
            return others, ()
        rivals = [each for each in others if each.claim.submitter == self._submitter]
        is_first = not any(each in holders for each in rivals)
        for each in [each for each in holders if each != host and each not in rivals]:
            cards = [uuid for uuid in each.claim.cards if uuid not in host.claim.cards]
            rivals.append(
                each._replace(claim=each.claim._replace(cores=0 if is_first else each.claim.cores, cards=cards))
            )
        return rivals, host.claim.cards

    def _others(self, revive: bool) -> Iterator[Found]:
        """Those that hold a share or have waited longer. The nearest come first, since they mostly settle it."""
        names = claims.claim_names(self._queue)
        earlier = [name for name in reversed(names) if name < self._name]
        for name in [*earlier, *(name for name in names if name > self._name)]:
            found = claims.read_claim(self._queue / name)
            counts = found and (found.claim.state == HELD or (found.claim.state == WAITING and name < self._name))
            if found and counts and _lives(found, self._queue / name, revive):
                yield found

    def _busy(self, cards: Mapping[str, str], taken: set[str]) -> dict[str, str]:
        """The driver is slow, so it is asked again only after a while, or when a card has changed hands."""
        if not cards or TRUTHS.get(os.environ.get("ESTIMATORS_USE_BUSY_GPUS", "").lower()):
            return {}
        when = (time.monotonic() // DRIVER_SECONDS, taken)
        if self._driver_report[0] != when:
            self._driver_report = (when, {uuid: what for uuid, what in busy_cards().items() if uuid in cards})
        return self._driver_report[1]


def cores_needed(job: Job) -> int:
    return max(job.world_size, (job.cores or 0) * job.node_count)


def _lives(found: Found, path: Path, revive: bool) -> bool:
    if found.is_locked:
        return found.claim.state == HELD or found.age < SILENT_SECONDS
    if found.uid != os.getuid():
        # A job outlives its supervisor, which only its owner may replace.
        return found.claim.state == HELD and bool(processes.marked(int(path.name.partition("+")[2])))
    # Looking at a run replaces its dead supervisor, so a dead run comes to its end and blocks nobody.
    folder = RunFolder(found.claim.run)
    with suppress(WorkspaceError, OSError, ValueError):
        is_shell = folder.id.startswith(".")
        if not is_shell and (not revive or current_record(folder)["status"] not in FINAL):
            return True
    path.unlink(missing_ok=True)
    return False


def _show_only(words: Sequence[str]) -> None:
    if words:
        if not os.environ.get("CUDA_VISIBLE_DEVICES"):
            os.environ["CUDA_DEVICE_ORDER"] = "PCI_BUS_ID"  # The numbers are the driver's, and CUDA has its own.
        os.environ["CUDA_VISIBLE_DEVICES"] = ",".join(words)


def _named(others: Sequence[Found]) -> str:
    """Another user wrote the id, and it goes to a terminal."""
    ids = (re.sub(r"[^\w-]", "", os.path.basename(each.claim.run))[:64] for each in others)
    names = [f"{user_name(each.uid)}'s {run_id}" for each, run_id in zip(others[:2], ids, strict=False)]
    return ", ".join(names) + (f" and {len(others) - 2} more" if len(others) > 2 else "")
