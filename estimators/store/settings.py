"""Settings: one YAML file, each key overridden by an ESTIMATORS_* variable."""

from __future__ import annotations

import os
import sys
from pathlib import Path
from typing import Any, NamedTuple

from estimators.errors import ConfigurationError
from estimators.store import kinds
from estimators.store.text_files import find_path

DEFAULT_BASE_IMAGE = "estimators-base:bookworm"
XDG_DEFAULTS = {"config": "~/.config", "data": "~/.local/share", "cache": "~/.cache"}
KINDS: dict[str, kinds.Kind[Any]] = {
    "home": kinds.TEXT,
    "cache": kinds.TEXT,
    "base_image": kinds.TEXT,
    "require_docker": kinds.FLAG,
    "pull": kinds.one_of("missing", "never"),
    "cpu": kinds.FLAG,
    "default_channel": kinds.TEXT,
    "target": kinds.TEXT,
    "as_of": kinds.DATE,
    "shims": kinds.TEXT,
}


class Settings(NamedTuple):
    home: str
    cache: str
    base_image: str = DEFAULT_BASE_IMAGE
    require_docker: bool = False
    pull: str = "missing"
    cpu: bool = False
    default_channel: str = "conda-forge"
    target: str = "local"
    as_of: str | None = None
    shims: str = ""


def user_folder(kind: str) -> Path:
    """Ours among the user's "config", "data" or "cache" folders."""
    if sys.platform != "linux" or not os.path.isabs(os.environ.get("HOME", "")):
        import platformdirs

        return Path(getattr(platformdirs, f"user_{kind}_dir")("estimators"))
    # As platformdirs has it, whose import is a twentieth of a short run.
    chosen = os.environ.get(f"XDG_{kind.upper()}_HOME", "")
    return Path(chosen if os.path.isabs(chosen) else os.path.expanduser(XDG_DEFAULTS[kind]), "estimators")


def settings_file() -> Path:
    return Path(os.environ.get("ESTIMATORS_SETTINGS") or user_folder("config") / "settings.yml")


def folder_variable(name: str) -> Path | None:
    """For a folder that processes with different working folders have to agree on."""
    value = os.path.expanduser(os.environ.get(name, ""))
    if value and not os.path.isabs(value):
        raise ConfigurationError(f"{name} cannot be {value!r}.", "Give an absolute path.")
    return Path(value) if value else None


def load_settings(workspace: Path | None = None) -> Settings:
    """A `workspace` that is already chosen takes the place of `home`."""
    values: dict[str, Any] = {"home": user_folder("data"), "cache": user_folder("cache")}
    path = settings_file()
    if path.exists() or os.environ.get("ESTIMATORS_SETTINGS"):
        values |= _read_file(path)
    for key, kind in KINDS.items():
        variable = f"ESTIMATORS_{key.upper()}"
        if os.environ.get(variable):
            values[key] = kind.check(os.environ[variable], variable)
    values["home"] = workspace or values["home"]
    for key in ("home", "cache"):
        values[key] = os.path.realpath(os.path.expanduser(values[key]))
    if ":" in values["cache"][2:]:
        message = f"The cache {values['cache']} has a colon in its path, which PATH cannot hold."
        raise ConfigurationError(message, "Set ESTIMATORS_CACHE to another folder.")
    return Settings(**values)


def _read_file(path: Path) -> dict[str, Any]:
    from estimators.store.keys import checked_values
    from estimators.store.yaml_files import read_mapping

    values = checked_values(read_mapping(path, "settings"), KINDS, str(path))
    for key in values.keys() & {"home", "cache"}:
        values[key] = str(find_path(values[key], path.parent))
    return values
