"""What a specification says once the files that its pip options name have been read."""

from __future__ import annotations

import os
import shlex
import sys
from functools import partial
from pathlib import Path

from estimators.build import mirrors
from estimators.build.steps import say
from estimators.config.packages import overlay
from estimators.config.requirements import INCLUDES, REMOTE, Requirements
from estimators.errors import BuildError
from estimators.job import Packages
from estimators.store.credentials import authorization, expand, redact
from estimators.store.records import digest
from estimators.store.settings import Settings
from estimators.store.text_files import MAX_BYTES, read_text

FETCH_SECONDS = 15
# Modules of today's standard library that an older Python does get from PyPI.
BACKPORTS = ("configparser", "contextvars", "dataclasses")
# PyPI's `sklearn` only says to install the other.
RENAMED = {"sklearn": "scikit-learn"}


def standard_modules(packages: Packages) -> list[str]:
    """Names in the pip list that Python itself provides. On PyPI they may be anyone's."""
    return [text for text in packages.pip if text in sys.stdlib_module_names and text not in BACKPORTS]


def with_includes(packages: Packages, settings: Settings) -> Packages:
    """Add what the files at URLs say; local ones were read at submission."""
    remote = [line for line in _includes(packages) if REMOTE.match(shlex.split(line)[1])]
    if remote:
        found = _read(remote, settings)
        conda, pip = overlay((packages.conda, packages.pip), ([], found.packages))
        options = list(dict.fromkeys([*packages.pip_options, *found.options]))
        packages = packages._replace(conda=conda, pip=pip, pip_options=options)
    unwanted = standard_modules(packages)
    return packages._replace(pip=[RENAMED.get(text, text) for text in packages.pip if text not in unwanted])


def constraints_of(packages: Packages, settings: Settings) -> list[str]:
    return _read(_includes(packages), settings).constraints


def _includes(packages: Packages) -> list[str]:
    return [line for line in packages.pip_options if line.startswith(INCLUDES)]


def _read(lines: list[str], settings: Settings) -> Requirements:
    found = Requirements(fetch=partial(_fetch, settings=settings))
    for line in lines:
        found.add_line(line, Path("/"))
    return found


def download(url: str, most_bytes: int) -> bytes:
    """Raises OSError, which has a `code` if the server answered."""
    import urllib.request
    from http.client import HTTPException

    os.environ.update(mirrors.network_variables())
    request = urllib.request.Request(redact(url))
    if header := authorization(url):
        request.add_unredirected_header("Authorization", header)
    try:
        with urllib.request.urlopen(request, timeout=FETCH_SECONDS) as response:
            return bytes(response.read(most_bytes))
    except HTTPException as error:
        raise OSError(str(error)) from None


def _fetch(written: str, settings: Settings) -> str:
    """The last copy stands in when the server cannot be reached. It is private, as it may hold a password."""
    import tempfile

    url = expand(written)
    copy = Path(settings.cache, "includes", digest(redact(url)))
    copy.parent.mkdir(parents=True, exist_ok=True)
    try:
        data = download(url, MAX_BYTES + 1)
    except OSError as error:
        if not copy.exists() or getattr(error, "code", 500) < 500:
            raise BuildError(f"Cannot read {redact(written)}: {error}", "Check the URL and its login.") from None
        say(f"{written} cannot be reached, so its last copy is used")
    else:
        with tempfile.NamedTemporaryFile(dir=copy.parent, delete=False) as draft:
            draft.write(data)
        os.replace(draft.name, copy)
    return read_text(copy, redact(written))
