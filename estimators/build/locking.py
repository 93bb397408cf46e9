"""Find the lock for a specification: shipped, cached, or solved once and then cached."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from estimators.build.lock import Lock
from estimators.build.sources import git_heads, local_fingerprints
from estimators.build.steps import say
from estimators.config.catalogue import Entry, load_entry
from estimators.job import Packages
from estimators.store.credentials import redact
from estimators.store.records import digest, sole_builder
from estimators.store.settings import Settings


def entry_packages(entry: Entry, gpu: bool) -> Packages:
    conda, pip = entry.packages(gpu)
    return Packages(conda, pip, entry=entry.reference, gpu=gpu)


def entry_digest(entry: Entry, gpu: bool) -> str:
    """Everything in an entry that its lock depends on."""
    horovod = entry.horovod and [entry.horovod.variables, entry.horovod.compiler]
    asked = [entry.packages(gpu), entry.period, entry.constraints, entry.links, horovod, gpu and entry.gpu.cuda]
    return digest([*asked, *(item for item in entry.platforms.items() if any(item[1]))])


def shipped_lock(entry: Entry, platform: str, gpu: bool) -> Lock | None:
    path = entry.lock_path(platform, gpu)
    lock = Lock.load(path) if path.exists() else None
    return lock if lock and lock.made_from == entry_digest(entry, gpu) else None


def is_entry_alone(packages: Packages, entry: Entry) -> bool:
    conda, pip = entry.packages(packages.gpu)
    same = set(packages.conda) == set(conda) and set(packages.pip) == set(pip)
    return same and not packages.pip_options


def solve_entry(entry: Entry, platform: str, gpu: bool, settings: Settings) -> Lock:
    from estimators.build.solver import Solver

    lock = Solver(entry_packages(entry, gpu), entry, None, platform, settings).solve()
    return lock._replace(made_from=entry_digest(entry, gpu))


def lock_for(packages: Packages, platform: str, settings: Settings, refresh: bool = False) -> Lock:
    """With `refresh`, forget the answer that an earlier solve gave."""
    lock = _whole_lock(packages._replace(skip_horovod=False), platform, settings, refresh)
    return lock.without("horovod") if packages.skip_horovod else lock


def _whole_lock(packages: Packages, platform: str, settings: Settings, refresh: bool) -> Lock:
    entry = load_entry(packages.entry) if packages.entry else None
    base = None
    if entry:
        gpu = packages.gpu
        base = shipped_lock(entry, platform, gpu) or _cached(
            digest([entry_digest(entry, gpu), platform, settings.default_channel]),
            lambda: solve_entry(entry, platform, gpu, settings),
            settings,
            refresh,
        )
        if is_entry_alone(packages, entry):
            return base

    def solve() -> Lock:
        from estimators.build.solver import Solver

        return Solver(packages, entry, base, platform, settings).solve()

    local = local_fingerprints(packages.pip, packages.pip_options)
    asked = [redact(str([list(part) for part in packages[:4]])), packages.gpu, packages.as_of]
    key = digest([asked, platform, settings.default_channel, base and [base.key, base.made_from], local])
    heads = git_heads(packages.pip)
    if heads is None:
        say("A git repository cannot be reached, so its last known commit is used")
    if not heads:
        return _cached(key, solve, settings, refresh)
    lock = _cached(digest([key, heads]), solve, settings, refresh)
    lock.save(_cache_path(key, settings))
    return lock


def _cache_path(key: str, settings: Settings) -> Path:
    return Path(settings.cache, "locks", f"{key}.json")


def _cached(key: str, solve: Callable[[], Lock], settings: Settings, refresh: bool) -> Lock:
    path = _cache_path(key, settings)
    if refresh or not path.exists():
        with sole_builder(path, "the same lock"):
            if refresh or not path.exists():
                solve().save(path)
    return Lock.load(path)
