"""Secrets' values, which are kept outside every workspace and reach a job by file."""

from __future__ import annotations

import os
import shutil
from contextlib import suppress
from pathlib import Path

from estimators.errors import WorkspaceError
from estimators.runtime.records import write_atomically
from estimators.store.settings import folder_variable, user_folder


def secrets_folder() -> Path:
    return folder_variable("ESTIMATORS_SECRETS") or user_folder("config") / "secrets"


def private_folder(run_id: str) -> Path:
    """What only this run may read, from its submission to its end. Each target brings it to the nodes."""
    return secrets_folder().absolute() / "runs" / run_id


def make_private_folder(run_id: str) -> Path:
    folder = private_folder(run_id)
    make_owner_only(folder.parent)
    folder.mkdir(mode=0o700, exist_ok=True)
    return folder


def make_owner_only(folder: Path) -> None:
    """One of the folders directly in the secrets folder."""
    for each in (folder.parent, folder):
        each.mkdir(mode=0o700, parents=True, exist_ok=True)
    if folder.stat().st_uid != os.getuid():
        raise WorkspaceError(f"{folder} is another user's.", "Set ESTIMATORS_SECRETS to a folder of your own.")


def write_owner_only(path: Path, text: str) -> None:
    write_atomically(str(path), text, mode=0o600)


def tie_to_run(run_id: str, runs: Path) -> None:
    """Say where the run is, so that its values do not outlive a run that is deleted with no supervisor."""
    make_owner_only(_tie(run_id).parent)
    with suppress(FileExistsError):
        _tie(run_id).symlink_to(runs)


def remove_abandoned_folders() -> None:
    for tie in _ties().glob("*"):
        # The draft first, since it is renamed to the run.
        with suppress(OSError):
            if not (tie / f".{tie.name}").exists() and not (tie / tie.name).exists():
                remove_private_folder(tie.name)


def remove_private_folder(run_id: str) -> None:
    shutil.rmtree(private_folder(run_id), ignore_errors=True)
    with suppress(OSError):
        _tie(run_id).unlink()


def _tie(run_id: str) -> Path:
    return _ties() / run_id


def _ties() -> Path:
    """Machines may share a home, and not see each other's workspaces."""
    return secrets_folder() / f"ties-{os.uname().nodename}"
