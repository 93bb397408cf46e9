"""Follow one attempt of a remote job. Being out of reach is never taken for its end."""

from __future__ import annotations

import json
import os
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Protocol, TypeVar

from estimators.compute.remote import scripts
from estimators.compute.remote.copies import Copy, fetch_copy
from estimators.compute.remote.mirror import Mirror
from estimators.compute.remote.shell import Shell, UnreachableError, on_each
from estimators.compute.remote.trees import Listing
from estimators.compute.target import Sighting
from estimators.errors import TargetError
from estimators.runtime.gang.folder import GangFolder, read_json
from estimators.runtime.records import write_atomically

R = TypeVar("R")
SLOWEST_LOOK_SECONDS, SLOWEST_STATE_SECONDS = 2, 15
# For so long after its start, or a request to stop, a job's end is awaited on the far side, which is quicker and
# cheaper than asking often. Not for longer, since that holds one of the connection's few sessions.
EAGER_SECONDS = 5
# Each try at a dead host takes a time-out, and the others' news would wait for it.
LEAVE_ALONE_SECONDS = 30


class State(NamedTuple):
    """What the scheduler, or the hosts, say of a job."""

    waits: str | None = None
    ended: str | None = None


class Scheduled(Protocol):
    def state(self) -> State: ...

    def kill(self) -> None: ...


class Disks:
    """The shells that reach a run's files, and why some of them did not."""

    def __init__(self, shells: Sequence[Shell]) -> None:
        self.shells = shells
        self.errors: dict[int, TargetError] = {}
        self._failed_at: dict[int, float] = {}

    def each(self, work: Callable[[int], R]) -> dict[int, R]:
        """The results from those that answered."""
        resting = [
            disk
            for disk, error in self.errors.items()
            if isinstance(error, UnreachableError) and time.monotonic() - self._failed_at[disk] < LEAVE_ALONE_SECONDS
        ]
        tried = [disk for disk in range(len(self.shells)) if disk not in resting or len(resting) == len(self.shells)]
        results = {}
        for disk, result in zip(tried, on_each(tried, work), strict=True):
            if isinstance(result, TargetError):
                self.errors[disk], self._failed_at[disk] = result, time.monotonic()
            else:
                self.errors.pop(disk, None)
                results[disk] = result
        return results


class Attempt:
    def __init__(
        self,
        folder: GangFolder,
        there: GangFolder,
        disks: Disks,
        mirror: Mirror,
        copies: Sequence[Copy],
        job: Scheduled,
    ) -> None:
        self._there = there
        self._folder, self._disks, self._mirror, self._copies, self._job = folder, disks, mirror, copies, job
        self._began = time.monotonic()
        # A job that an earlier supervisor started may have ended in any way since.
        self._is_taken_over = os.path.exists(folder.launcher_pid)
        self._next_state = self._began if self._is_taken_over else self._began + 1
        self._next_look = 0.0
        self._seen = Path(folder.file("last-seen"))
        self._fetched = folder.file(f"fetched{folder.mark}")
        self._state, self._held_until = State(), 0.0
        self.error: TargetError | None = None

    @property
    def ending(self) -> str | None:
        """Known once all that the nodes wrote is here."""
        return (read_json(self._fetched) or {}).get("text")

    @property
    def missed(self) -> list[int]:
        """The disks of lost nodes, whose last files never came."""
        return list((read_json(self._fetched) or {}).get("missed", ()))

    @property
    def sighting(self) -> Sighting:
        notice = None
        if self.error:
            seen = time.gmtime(self._seen.stat().st_mtime if self._seen.exists() else time.time())
            when = time.strftime("%Y-%m-%d %H:%M:%S UTC", seen)
            notice = (
                f"The run was last seen at {when}, and may be going on. {self.error.message} {self.error.hint or ''}"
            )
        return Sighting(self._state.waits, notice and notice.rstrip(), read_json(self._folder.started))

    def note(self, error: TargetError) -> None:
        """For a step that the caller tries again at once."""
        self.error = error
        if not self._seen.exists():
            self._seen.touch()
        time.sleep(1)

    def hold(self, waits: str) -> None:
        """For a job that cannot be started yet."""
        self._state, self._held_until, self.error = State(waits), time.monotonic() + SLOWEST_STATE_SECONDS, None

    @property
    def is_held(self) -> bool:
        return time.monotonic() < self._held_until

    def hurry(self) -> None:
        self._began, self._next_look = time.monotonic(), 0

    def look(self) -> None:
        started = time.monotonic()
        if started < self._next_look or self.ending is not None:
            return
        is_eager = started - self._began < EAGER_SECONDS and not self.error
        try:
            if is_eager and self._ends_soon():
                self.finish("")
            else:
                self._look()
            self.error = next(iter(self._disks.errors.values()), None)
        except TargetError as error:
            self.error = error
        except OSError as error:  # The job has all its files, so it need not end for this.
            self.error = TargetError(f"Its files cannot be copied here: {error}", "Check this machine's free space.")
        with suppress(OSError):
            if self.error is None or not self._seen.exists():
                self._seen.touch()
        now = time.monotonic()
        age, took = now - self._began, now - started
        slowest = SLOWEST_STATE_SECONDS if self._state.waits else SLOWEST_LOOK_SECONDS
        if self.error:
            self._next_look = now + max(min(age / 20, slowest), 1)
        elif not is_eager:
            # A look through many files leaves the far side some rest.
            self._next_look = now + max(min(age / 20, slowest), min(2 * took, SLOWEST_STATE_SECONDS))

    def finish(self, text: str) -> None:
        """Fetch all that is left. Raises unless every node that is not known to be lost has answered."""
        if self.error:
            self._listings()  # A final one would wait far longer for a disk that hangs.
        self._state, listings = State(), self._listings(final=True)
        self._mirror.update(listings, final=True)
        ending = self._mirror.held_ending() or self._folder.ending() or {"text": text, "lost": []}
        for disk, error in self._disks.errors.items():
            if disk not in ending["lost"]:  # type: ignore[operator]
                raise error
        for copy in (copy for copy in self._copies if copy.writable):
            taken: set[str] = set()
            for disk in sorted(listings):
                fetch_copy(self._disks.shells[disk], copy, taken)
        self._mirror.release()
        write_atomically(self._fetched, json.dumps({"text": ending["text"], "missed": list(self._disks.errors)}))

    def _ends_soon(self) -> bool:
        with suppress(TargetError):  # The look that follows will say which disk, and why.
            return bool(self._disks.shells[0].run(scripts.awaiting_end(self._there)))
        return False

    def _look(self) -> None:
        listings = self._listings()
        if self._mirror.shows_the_end(listings):
            self.finish("")
            return
        # The run becomes Running before its logs are here. After a take-over, a reader is waiting for all the news.
        if not self._is_taken_over and self._mirror.fetch_start(listings):
            self._state = State()
            return
        had_started = os.path.exists(self._folder.started)
        self._mirror.update(listings, final=False)
        if not had_started and os.path.exists(self._folder.started):
            self._state = State()
        if time.monotonic() >= self._next_state:
            self._state = self._job.state()
            now = time.monotonic()
            self._next_state = now + min(SLOWEST_STATE_SECONDS, 1 + (now - self._began) / 10)
            if self._state.ended is not None:
                self._job.kill()
                self.finish(self._state.ended)

    def _listings(self, final: bool = False) -> dict[int, Listing]:
        if not (listings := self._disks.each(lambda disk: self._mirror.look(disk, final))):
            raise next(iter(self._disks.errors.values()))
        return listings
