"""A group's workspace: all its members add to it and read all of it, whatever their umask.

A workspace is a group's when its folder lets the group write. In any other, nothing here has an effect.
"""

from __future__ import annotations

import os
import stat
from contextlib import suppress
from pathlib import Path

READ, WRITE, ENTER = 0o044, 0o022, 0o011


class Group:
    def __init__(self, workspace: Path) -> None:
        self._workspace, self._bits, self._gid = workspace, 0, -1
        with suppress(OSError):
            status = workspace.stat()
            # With a umask of 002, a user's own folder lets their own group write.
            meant = status.st_mode & stat.S_ISGID or (status.st_uid, status.st_gid) != (os.getuid(), os.getgid())
            if status.st_mode & stat.S_IWOTH or (status.st_mode & stat.S_IWGRP and meant):
                self._bits, self._gid = status.st_mode & 0o077, status.st_gid

    def __bool__(self) -> bool:
        return bool(self._bits)

    @property
    def umask(self) -> int | None:
        """For a run's processes: others read, and do not write. None keeps the user's."""
        return (0o077 & ~self._bits) | WRITE if self else None

    def common_folder(self, path: Path, sticky: bool = True) -> None:
        """Make a folder that everyone adds to. In a sticky one, nobody removes what is another's."""
        if not self:
            path.mkdir(parents=True, exist_ok=True)
            return
        if path.parent != self._workspace:
            self.common_folder(path.parent, sticky)
        path.mkdir(exist_ok=True)
        self._set(path, self._bits | stat.S_ISGID | (stat.S_ISVTX if sticky else 0))

    def common_file(self, path: Path) -> None:
        """Make a lock or an index that everyone writes."""
        if self:
            with suppress(OSError):
                path.touch(exist_ok=False)
            self._set(path, self._bits & ~ENTER)

    def show(self, path: Path) -> None:
        """Let everyone read a file or a whole folder, and nobody else change it."""
        if not self or os.path.islink(path):
            return
        is_folder = os.path.isdir(path)
        runs = ENTER if is_folder or os.access(path, os.X_OK) else 0
        self._set(path, (self._bits & (READ | runs)) | (stat.S_ISGID if is_folder else 0))
        with suppress(OSError):
            for child in path.iterdir() if is_folder else ():
                self.show(child)

    def _set(self, path: Path, bits: int) -> None:
        with suppress(OSError):
            status = path.lstat()
            if status.st_uid != os.getuid() or stat.S_ISLNK(status.st_mode):
                return
            if status.st_gid != self._gid:
                with suppress(PermissionError):  # A workspace for all users may have a group that one is not in.
                    os.chown(path, -1, self._gid)
            if stat.S_IMODE(status.st_mode) != (mode := status.st_mode & 0o700 | bits):
                path.chmod(mode)
