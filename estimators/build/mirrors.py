"""The user's conda and pip configuration: mirrors, proxy and certificates.

Neither rattler nor uv reads conda's or pip's files, so they are read here.
"""

from __future__ import annotations

import os
import shlex
import sys
from pathlib import Path
from typing import Any

from estimators.errors import ConfigurationError
from estimators.store.credentials import redact
from estimators.store.text_files import read_text

CONDA_FILES = (
    "/etc/conda/.condarc",
    "~/.config/conda/.condarc",
    "$XDG_CONFIG_HOME/conda/.condarc",
    "~/.conda/.condarc",
    "~/.condarc",
    "~/.mambarc",
)
PIP_FILES = (
    "/etc/xdg/pip/pip.conf",
    "/etc/pip.conf",
    "~/.pip/pip.conf",
    "~/Library/Application Support/pip/pip.conf",
    "~/.config/pip/pip.conf",
    "$XDG_CONFIG_HOME/pip/pip.conf",
)
PIP_LIST_KEYS = ("index-url", "extra-index-url", "find-links", "trusted-host")


def _existing(*names: str | None) -> list[Path]:
    paths = (os.path.expanduser(os.path.expandvars(name)) for name in names if name)
    return [Path(path) for path in paths if os.path.isfile(path)]


def conda_settings() -> dict[str, Any]:
    values: dict[str, Any] = {}
    for path in _existing(*CONDA_FILES, os.environ.get("CONDARC")):
        from estimators.store.yaml_files import read_mapping

        values |= read_mapping(path, "conda's configuration")
    for key in ("channel_alias", "ssl_verify"):
        if value := os.environ.get(f"CONDA_{key.upper()}"):
            values[key] = value
    return values


def channel_url(channel: str, settings: dict[str, Any]) -> str:
    if "://" in channel:
        return channel.rstrip("/")
    if channel.startswith("/"):
        return Path(channel).as_uri()
    if mirrors := (settings.get("mirrored_channels") or {}).get(channel):
        return os.path.expandvars(str(mirrors[0])).rstrip("/")
    # Mirrors' own instructions often say to list the channel's whole URL.
    for url in map(str, [*(settings.get("channels") or ()), *(settings.get("default_channels") or ())]):
        if "://" in url and url.rstrip("/").endswith(f"/{channel}"):
            return os.path.expandvars(url).rstrip("/")
    server = (settings.get("custom_channels") or {}).get(channel) or settings.get("channel_alias")
    return f"{os.path.expandvars(server or 'https://conda.anaconda.org').rstrip('/')}/{channel}"


def pip_settings() -> dict[str, str]:
    import configparser

    values: dict[str, str] = {}
    chosen = os.environ.get("PIP_CONFIG_FILE")
    for path in [] if chosen == os.devnull else _existing(*PIP_FILES, f"{sys.prefix}/pip.conf", chosen):
        parser = configparser.RawConfigParser(strict=False)
        try:
            parser.read_string(read_text(path, "pip's configuration"), str(path))
        except configparser.Error as error:
            message = redact(f"pip's configuration {path} cannot be read: {error}")
            raise ConfigurationError(message, "Mend it; `pip config list` reads the same file.") from None
        for section in filter(parser.has_section, ("global", "install")):
            values |= {key.replace("_", "-"): value for key, value in parser.items(section)}
    variables = ((name[4:], value) for name, value in os.environ.items() if name.startswith("PIP_") and value)
    return values | {name.lower().replace("_", "-"): value for name, value in variables}


def pip_options() -> list[str]:
    """The configuration as lines of a requirements file."""
    settings = pip_settings()
    options = []
    for key in PIP_LIST_KEYS:
        for value in settings.get(key, "").split():
            if key != "find-links" or "://" in value:
                options.append(shlex.join([f"--{key}", value]))
            elif os.path.exists(value):
                options.append(shlex.join([f"--{key}", os.path.abspath(value)]))
    if settings.get("no-index", "").lower() in ("1", "true", "yes", "on"):
        options.append("--no-index")
    return options


def network_variables() -> dict[str, str]:
    """Standard variables for what only conda's or pip's configuration says, or what the shell says in one spelling.

    apt and git read only `http_proxy`, and some tools only `HTTP_PROXY`.
    """
    conda, pip, shell = conda_settings(), pip_settings(), os.environ
    bundles = (shell.get("REQUESTS_CA_BUNDLE"), str(conda.get("ssl_verify")), pip.get("cert"))
    found = {"SSL_CERT_FILE": shell.get("SSL_CERT_FILE") or next(map(str, _existing(*bundles)), None)}
    for scheme in ("http", "https"):
        names = (f"{scheme}_proxy", f"{scheme.upper()}_PROXY")
        configured = ((conda.get("proxy_servers") or {}).get(scheme), pip.get("proxy"))
        places = (*map(shell.get, names), *configured, shell.get("all_proxy"), shell.get("ALL_PROXY"))
        if chosen := next(filter(None, places), None):
            # Without its scheme, a login would not be known for one, and so would reach logs.
            urls = {name: str(shell.get(name) or chosen) for name in names}
            found |= {name: url if "://" in url else f"http://{url}" for name, url in urls.items()}
    bypassed = shell.get("no_proxy") or shell.get("NO_PROXY")
    found |= {name: shell.get(name) or bypassed for name in ("no_proxy", "NO_PROXY")}
    return {name: value for name, value in found.items() if value and value != shell.get(name)}


def proxies() -> list[str]:
    variables = {**os.environ, **network_variables()}
    return [url for name, url in variables.items() if url and name.lower() in ("http_proxy", "https_proxy")]
