"""Which systems are supported, and what this one is."""

from __future__ import annotations

import os
import sys

from estimators.errors import UnsupportedError

SUPPORTED = "Linux, macOS, and Windows through WSL2"
PLATFORMS = ("linux-64", "linux-aarch64", "osx-64", "osx-arm64")


def require_supported_system() -> None:
    if sys.platform == "win32":
        raise UnsupportedError(
            f"Jobs cannot run on native Windows. Supported: {SUPPORTED}.",
            "Run `wsl --install`, then install and use estimators inside WSL2.",
        )


def host_platform() -> str:
    """This machine, as conda names it."""
    require_supported_system()
    arm = os.uname().machine in ("arm64", "aarch64")
    if sys.platform == "darwin":
        return "osx-arm64" if arm else "osx-64"
    return "linux-aarch64" if arm else "linux-64"
