"""Fingerprints of what requirements refer to, so that a changed wheel or branch makes a new lock."""

from __future__ import annotations

import os
import re
import shlex
import subprocess
from collections.abc import Callable, Sequence
from pathlib import Path

from estimators.build import mirrors
from estimators.config.packages import is_direct
from estimators.config.requirements import local_path, location_of
from estimators.store.credentials import authorization, expand, redact
from estimators.store.records import digest, file_digest

BY_PRODUCTS = re.compile(r"\..*|__pycache__|.*\.egg-info")
TOP_BY_PRODUCTS = ("build", "dist", "outputs")
GIT_URL = re.compile(r"git\+(\w+://[^/\s]*[^@#\s]+)(?:@([^#\s]+))?")
SSH_URL = re.compile(r"ssh://([^/@\s]+@)?([^/\s]+)([^@#\s]*)")
GIT_SECONDS = 15


def folder_digest(folder: Path) -> str:
    """Names and contents, without what building the folder leaves in it."""
    files = {}
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not _is_by_product(Path(parent, name), folder)]
        for path in (Path(parent, name) for name in names):
            if path.is_file():
                files[str(path.relative_to(folder))] = file_digest(path)
    return digest(files)


def by_products(project: Path, also: Path) -> Callable[[str, list[str]], list[str]]:
    """What `shutil.copytree` should leave out of a project: all that its digest does, hidden files, and `also`."""

    def is_left_out(path: Path) -> bool:
        return path == also or path.name.startswith(".") or (path.is_dir() and _is_by_product(path, project))

    def ignore(parent: str, names: list[str]) -> list[str]:
        return [name for name in names if is_left_out(Path(parent, name))]

    return ignore


def _is_by_product(path: Path, project: Path) -> bool:
    at_top = path.parent == project and path.name in TOP_BY_PRODUCTS
    return bool(at_top or BY_PRODUCTS.fullmatch(path.name) or (path / "pyvenv.cfg").exists())


def wheel_folders(options: Sequence[str]) -> list[Path]:
    """The local places that --find-links names."""
    links = (local_path(words[1]) for words in map(shlex.split, options) if words[0] == "--find-links")
    return [path for path in links if path]


def local_fingerprints(requirements: Sequence[str], options: Sequence[str]) -> dict[str, str]:
    named = (local_path(location_of(expand(line))) for line in requirements if is_direct(line))
    paths = [path for path in (*named, *wheel_folders(options)) if path and path.exists()]
    return {str(path): folder_digest(path) if path.is_dir() else file_digest(path) for path in paths}


def git_variables(requirements: Sequence[str]) -> dict[str, str]:
    """Variables that log git in. A login in a URL would be on the command lines of git and its helpers."""
    urls = (match[1] for line in requirements if "git+" in line and (match := GIT_URL.search(expand(line))))
    headers = {redact(url): header for url in urls if (header := authorization(url))}
    first = int(os.environ.get("GIT_CONFIG_COUNT") or 0)
    variables = {"GIT_TERMINAL_PROMPT": "0", "GIT_CONFIG_COUNT": str(first + len(headers))}
    for index, (url, header) in enumerate(headers.items(), start=first):
        variables[f"GIT_CONFIG_KEY_{index}"] = f"http.{url}.extraHeader"
        variables[f"GIT_CONFIG_VALUE_{index}"] = f"Authorization: {header}"
    return variables


def with_ssh_user(url: str, requirements: Sequence[str]) -> str:
    """uv masks or drops an SSH user other than `git`, as if it were a token."""
    if not (match := SSH_URL.search(url)):
        return url
    known = (found for line in requirements if (found := SSH_URL.search(redact(expand(line)))))
    same_host = sorted((found for found in known if found[2] == match[2]), key=lambda found: found[3] != match[3])
    user = same_host[0][1] if same_host else match[1] and match[1].replace("****@", "")
    return url.replace(match[0], f"ssh://{user or ''}{match[2]}{match[3]}")


def git_heads(requirements: Sequence[str]) -> dict[str, str] | None:
    """Where each named branch or tag points now; None if a repository cannot be reached."""
    heads = {}
    for line in requirements:
        match = GIT_URL.search(redact(expand(line)))
        if match is None or re.fullmatch(r"[0-9a-f]{40}", match[2] or ""):
            continue
        try:
            heads[match[0]] = subprocess.check_output(
                ["git", "ls-remote", "--", match[1], match[2] or "HEAD"],
                env=os.environ | mirrors.network_variables() | git_variables([line]),
                stdin=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                timeout=GIT_SECONDS,
                text=True,
            )
        except (OSError, subprocess.SubprocessError):
            return None
    return heads
