"""Fingerprints of what requirements refer to, so that a changed wheel or branch makes a new lock."""

from __future__ import annotations

import os
import re
import shlex
import subprocess
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import unquote

from estimators.store.credentials import redact
from estimators.store.records import digest, file_digest

BY_PRODUCTS = re.compile(r"\..*|__pycache__|build|dist|outputs|.*\.egg-info")
GIT_URL = re.compile(r"git\+(\w+://[^/\s]*[^@#\s]+)(?:@([^#\s]+))?")
GIT_SECONDS = 15


def folder_digest(folder: Path) -> str:
    """Names and contents, without what building the folder leaves in it."""
    files = {}
    for parent, folders, names in os.walk(folder):
        folders[:] = [n for n in folders if not BY_PRODUCTS.fullmatch(n) and not Path(parent, n, "pyvenv.cfg").exists()]
        for path in (Path(parent, name) for name in names):
            if path.is_file():
                files[str(path.relative_to(folder))] = file_digest(path)
    return digest(files)


def local_fingerprints(requirements: Sequence[str], options: Sequence[str]) -> dict[str, str]:
    paths = [words[1] for words in map(shlex.split, options) if words[0] in ("--find-links", "--constraint")]
    for line in requirements:
        if url := re.search(r"(?<!\+)file://[^\s#]+", line):
            paths.append(url[0])
        elif line.startswith("/"):
            paths.append(re.sub(r"(\[[^\]]*\])?(\s*;.*| --hash.*)?$", "", line, count=1))
    fingerprints: dict[str, str] = {}
    while paths:
        text = paths.pop()
        path = Path(unquote(text.removeprefix("file://")) if text.startswith("file://") else text)
        if str(path) in fingerprints or not path.is_absolute() or not path.exists():
            continue
        fingerprints[str(path)] = folder_digest(path) if path.is_dir() else file_digest(path)
        if path.suffix in (".txt", ".in"):
            included = re.findall(r"(?m)^\s*(?:-[rc]|--requirement|--constraint)[=\s]*(\S+)", path.read_text("latin-1"))
            paths += [os.path.normpath(path.parent / name) for name in included]
    return fingerprints


def git_heads(requirements: Sequence[str]) -> dict[str, str] | None:
    """Where each named branch or tag points now; None if a repository cannot be reached."""
    heads = {}
    for match in filter(None, map(GIT_URL.search, requirements)):
        url, reference = match[1], match[2] or "HEAD"
        if re.fullmatch(r"[0-9a-f]{7,40}", reference):
            continue
        # The URL may hold a password, so it stays off the command line.
        remote = {"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": "remote.wanted.url", "GIT_CONFIG_VALUE_0": url}
        try:
            heads[redact(match[0])] = subprocess.check_output(
                ["git", "ls-remote", "--", "wanted", reference],
                env=os.environ | remote | {"GIT_TERMINAL_PROMPT": "0"},
                stderr=subprocess.DEVNULL,
                timeout=GIT_SECONDS,
                text=True,
            )
        except (OSError, subprocess.SubprocessError):
            return None
    return heads
