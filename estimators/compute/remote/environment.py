"""Send an environment once, linked for its path on the far side, which needs neither conda nor a network."""

from __future__ import annotations

import os
import shutil
import tarfile
from collections.abc import Sequence
from pathlib import Path
from shlex import quote

from estimators.build.lock import Lock
from estimators.build.prefix import link_for
from estimators.build.steps import step
from estimators.compute.remote.shell import Shell, first_then_all, on_all
from estimators.job import Packages
from estimators.runtime.records import RunFolder
from estimators.store.records import digest, sole_builder
from estimators.store.settings import Settings

SCRATCH = "sending"


def send_environment(
    shells: Sequence[Shell], folder: RunFolder, packages: Packages, prefix: str, archive: str | None, settings: Settings
) -> None:
    """It is unpacked at `prefix`, or kept as the `archive` that each node unpacks there."""
    there = quote(archive or prefix)

    def lacks(shell: Shell) -> bool:
        return not shell.run(f"[ ! -e {there} ] || echo there")

    if not any(on_all(shells, lacks)):
        return
    scratch, draft = Path(folder.file(SCRATCH)), f"{there}.{os.urandom(4).hex()}"
    # To cat, a dropped connection looks like the end of the file.
    whole = f'cat > {draft}; [ "$(stat -c %s {draft})" = "$size" ]'
    store = whole if archive else f"mkdir {draft}; tar -xz --no-same-owner -C {draft} -f -"
    # A half-sent one never has the final name, and of two senders the second gives way.
    before = f'umask 077; mkdir -p "$(dirname {there})"; trap {quote(f"rm -rf {draft}")} EXIT'
    script = f"{before}\n{store}\nmv -T {draft} {there} || [ -e {there} ]"

    def send(shell: Shell) -> None:
        if lacks(shell):
            with step(f"Sending the environment to {shell.name}"), open(scratch / "packed", "rb") as upload:
                shell.run(f"size={os.fstat(upload.fileno()).st_size}\n{script}", upload, slow=True)

    with sole_builder(Path(settings.cache, "sent", digest([shells[0].name, there])), "the same environment's archive"):
        if any(on_all(shells, lacks)):
            try:
                _pack(scratch, Lock.load(folder.lock), packages, prefix, settings)
                first_then_all(shells, send)
            finally:
                shutil.rmtree(scratch, ignore_errors=True)


def _pack(scratch: Path, lock: Lock, packages: Packages, prefix: str, settings: Settings) -> None:
    shutil.rmtree(scratch, ignore_errors=True)
    link_for(prefix, scratch / "environment", lock, settings, packages)
    with step("Packing the environment"), tarfile.open(scratch / "packed", "w:gz", compresslevel=1) as archive:
        archive.add(scratch / "environment", ".")
