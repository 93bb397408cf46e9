"""Turn a linked prefix into one layer of an image, holding only what the layer below lacks."""

from __future__ import annotations

import io
import json
import os
import re
import tarfile
from collections.abc import Mapping
from pathlib import Path
from typing import IO

from estimators.errors import ConfigurationError
from estimators.store.records import file_digest

IMAGE_PREFIX = "/opt/estimators/env"
REMOVED_LIST = f"{IMAGE_PREFIX}.removed"
REMOVE = f"xargs -0 rm -rf < {REMOVED_LIST} && rm {REMOVED_LIST}"

# What each path in a prefix is. A file's time counts, since its bytecode is valid only for that time.
Manifest = dict[str, str]


def manifest_of(prefix: Path) -> Manifest:
    manifest = {}
    for parent, folders, files in os.walk(prefix):
        for path in (Path(parent, name) for name in sorted([*folders, *files])):
            if path.is_symlink():
                kind = f"link {os.readlink(path)}"
            elif path.is_dir():
                kind = "folder"
            else:
                status = path.stat()
                kind = f"file {status.st_mode & 0o100} {int(status.st_mtime)} {file_digest(path)[:32]}"
            manifest[str(path.relative_to(prefix))] = kind
    return manifest


def write_context(
    stream: IO[bytes], prefix: Path, manifest: Manifest, below: Manifest, header: str, user: str, footer: str
) -> None:
    """A build context, as a tar stream. `user` is the parent image's, and `header` and `footer` frame the layer."""
    overwritten = {name for name, kind in below.items() if _is_file(kind) and _is_file(manifest.get(name, ""))}
    gone = [name for name, kind in below.items() if manifest.get(name) != kind and name not in overwritten]
    changed = {name for name, kind in manifest.items() if below.get(name) != kind}
    changed |= {str(parent) for name in changed for parent in Path(name).parents}
    steps = [f"COPY env {IMAGE_PREFIX}"]
    if gone:
        removal = [f"COPY removed {REMOVED_LIST}", f"RUN {json.dumps(['/bin/sh', '-c', REMOVE])}"]
        steps = [*(["USER 0", *removal, f"USER {user}"] if user else removal), *steps]
    texts = {
        "Dockerfile": "\n".join([header, *steps, footer, ""]),
        "removed": "".join(f"{IMAGE_PREFIX}/{name}\0" for name in gone),
    }
    with tarfile.open(fileobj=stream, mode="w", format=tarfile.GNU_FORMAT) as archive:
        for name, text in texts.items():
            member = tarfile.TarInfo(name)
            member.size = len(os.fsencode(text))
            archive.addfile(member, io.BytesIO(os.fsencode(text)))
        for name in sorted(changed | {"."}):
            archive.add(prefix / name, os.path.normpath(f"env/{name}"), recursive=False, filter=_for_everyone)


def activation(variables: Mapping[str, str], gpu: bool, path: str = "") -> str:
    """The instruction that makes the prefix an image's own environment. `path` is the image's PATH so far."""
    # Wheels from PyPI do not know that conda's CUDA is in the prefix.
    cuda = {"LD_LIBRARY_PATH": f"{IMAGE_PREFIX}/lib", "CUDA_PATH": IMAGE_PREFIX} if gpu else {}
    instruction = env_instruction({"CONDA_PREFIX": IMAGE_PREFIX, "PYTHONNOUSERSITE": "1", **cuda, **variables})
    is_on_path = path.startswith(f"{IMAGE_PREFIX}/bin:")
    return instruction if is_on_path else f'{instruction} \\\n    PATH="{IMAGE_PREFIX}/bin:$PATH"'


def env_instruction(variables: Mapping[str, str]) -> str:
    """The values stay text: nothing in them is expanded."""
    assignments = []
    for name, value in variables.items():
        if not re.fullmatch(r"[A-Za-z_][\w.-]*", name) or re.search(r"[\r\n]", value):
            hint = "A Dockerfile takes plain names and one-line values. Give it in the job's environment_variables."
            raise ConfigurationError(f"The variable {name!r} cannot be kept in an image.", hint)
        escaped = re.sub(r'([\\"$])', r"\\\1", value)
        assignments.append(f'{name}="{escaped}"')
    return "ENV " + " \\\n    ".join(assignments)


def _is_file(kind: str) -> bool:
    return kind.startswith("file")


def _for_everyone(member: tarfile.TarInfo) -> tarfile.TarInfo:
    """Jobs run as any user, whatever this one's umask is."""
    member.uid = member.gid = 0
    member.uname = member.gname = ""
    member.mode = 0o755 if member.mode & 0o100 else 0o644
    return member
