"""Write a lock as a Dockerfile and an environment.yml that need nothing of this project."""

from __future__ import annotations

import json
import os
import re
import shlex
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from estimators.build import mirrors
from estimators.build.compiled import compiled_wheels
from estimators.build.conda import Conda
from estimators.build.includes import with_includes
from estimators.build.layers import IMAGE_PREFIX, activation
from estimators.build.lock import CondaFile, Lock, PipPackage
from estimators.build.pip import Pip
from estimators.build.pip_options import effective_options
from estimators.build.prefix import ensure_prefix, moved
from estimators.build.sources import by_products, wheel_folders
from estimators.config.requirements import REMOTE, local_path
from estimators.errors import ConfigurationError, UnsupportedError
from estimators.job import Container, Packages
from estimators.store.credentials import redact
from estimators.store.records import file_digest
from estimators.store.settings import DEFAULT_BASE_IMAGE, Settings
from estimators.store.shipped import shipped
from estimators.store.system import host_platform
from estimators.store.yaml_files import to_text

LOCAL = "packages"
CONDA_LIST, HASHED_LIST, UNHASHED_LIST = "conda-explicit.txt", "requirements.txt", "requirements-unhashed.txt"
WRITTEN = ("Dockerfile", "environment.yml", CONDA_LIST, HASHED_LIST, UNHASHED_LIST, LOCAL)
DEBIAN = "debian:bookworm-slim"
MICROMAMBA_FILE = "micromamba-2.9.0-0.tar.bz2"
MICROMAMBA_SHA256 = {
    "linux-64": "8761c382127e6363bd9e0a2451aa3ef90d071a79133f736e2f759a3bf13040dd",
    "linux-aarch64": "e705ffeed90ce0659eb546e4b1e1028c9eaf0bc9cc854867b19ac5ce0ba5852f",
}


def micromamba(platform: str) -> CondaFile:
    return CondaFile("conda-forge", platform, MICROMAMBA_FILE, MICROMAMBA_SHA256[platform])


class Export:
    """Local and compiled packages are copied in. Logins are left out."""

    def __init__(self, lock: Lock, packages: Packages, variables: Mapping[str, str], settings: Settings) -> None:
        self._lock, self._variables, self._settings = lock, variables, settings
        self._packages = with_includes(packages, settings)
        self._conda = Conda(settings, packages.channels, packages.conda)

    def write(self, folder: Path, container: Container, overwrite: bool) -> list[str]:
        """Return the names written. A platform that Docker does not have gets no Dockerfile."""
        lock = self._lock
        if not overwrite and (present := [name for name in WRITTEN if os.path.lexists(folder / name)]):
            raise ConfigurationError(f"{folder} already has {present[0]}.", "Pass --force, or give another folder.")
        activated, wheels = self._built()
        copies = {wheel.name: wheel for wheel in wheels}
        lines = [self._line(package, copies) for package in lock.pip if package.name not in lock.compiled]
        lines += [f"./{LOCAL}/{wheel.name} --hash=sha256:{file_digest(wheel)}" for wheel in wheels]
        explicit = [
            f"{redact(self._conda.url(file))}#sha256:{file.sha256}".removesuffix("#sha256:") for file in lock.conda
        ]
        texts = {CONDA_LIST: "\n".join(["@EXPLICIT", *explicit, ""]), "environment.yml": self._environment(lines)}
        # pip wants a hash for every line of a file or for none, and a repository or a folder has none.
        for name, hashed in ((HASHED_LIST, True), (UNHASHED_LIST, False)):
            if chosen := [line for line in lines if (" --hash=" in line) == hashed]:
                texts[name] = "\n".join([*self._options(), *chosen, ""])
        if lock.platform in MICROMAMBA_SHA256:
            texts["Dockerfile"] = self._dockerfile(container, [*texts], {**activated, **self._variables})
        (folder / LOCAL if copies else folder).mkdir(parents=True, exist_ok=True)
        for name, path in copies.items():
            if path.is_dir():
                ignore = by_products(path, also=folder)
                shutil.copytree(path, folder / LOCAL / name, ignore=ignore, dirs_exist_ok=True)
            elif path != folder / LOCAL / name:
                shutil.copyfile(path, folder / LOCAL / name)
        for name, text in texts.items():
            (folder / name).write_text(text, encoding="utf-8")
        return sorted([*texts, *(f"{LOCAL}/{name}" for name in copies)])

    def _built(self) -> tuple[Mapping[str, str], list[Path]]:
        """What only a built environment can tell: its activation's variables, and its compiled wheels."""
        lock, packages = self._lock, self._packages
        if lock.platform == host_platform():
            prefix = ensure_prefix(lock, self._settings, packages)
            pip = Pip(self._settings, prefix.path, lock.platform, packages.pip_options, packages.pip)
            return moved(prefix, IMAGE_PREFIX).variables, compiled_wheels(prefix.path, lock, pip, self._settings)
        if lock.compiled:
            message = f"{', '.join(lock.compiled)} must be compiled for {lock.platform}, which this machine is not."
            raise UnsupportedError(message, f"Export on a {lock.platform} machine.")
        return {}, []

    def _line(self, package: PipPackage, copies: dict[str, Path]) -> str:
        """The package's requirement. One that exists only on this machine is added to `copies`."""
        folders = wheel_folders([*mirrors.pip_options(), *self._packages.pip_options])
        linked = (folder / name for folder in folders for name in package.files if (folder / name).is_file())
        path = local_path(package.source) if package.source else next(linked, None)
        if path is None:
            return package.requirement
        name = package.name if package.is_folder else path.name
        copies[name] = path
        return f"./{LOCAL}/{name}" + ("" if package.is_folder else f" --hash=sha256:{package.files[path.name]}")

    def _options(self) -> list[str]:
        """With the local packages copied, only the options that name servers still matter."""
        options = effective_options(self._packages.pip_options)
        kept = [words for words in options if REMOTE.match(words[-1]) or words[0] == "--trusted-host"]
        return [redact(" ".join(words)) for words in kept]

    def _environment(self, lines: Sequence[str]) -> str:
        lock = self._lock
        channels = [*dict.fromkeys(file.channel for file in lock.conda), "nodefaults"]
        pip = [{"pip": [*self._options(), *(line.partition(" --hash=")[0] for line in lines)]}] if lines else []
        document = {
            "name": "training",
            "channels": channels,
            "dependencies": ["=".join(f.parts) for f in lock.conda] + pip,
        }
        notes = [f"For {lock.platform}. In this folder: conda env create --file environment.yml"]
        notes += [f"Then, in the environment, link {name} to {target}" for name, target in lock.links.items()]
        variables = {"variables": dict(self._variables)} if self._variables else {}
        return "".join(f"# {note}\n" for note in notes) + to_text(document | variables)

    def _dockerfile(self, container: Container, files: Sequence[str], variables: Mapping[str, str]) -> str:
        lock, tool = self._lock, micromamba(self._lock.platform)
        install = [f"{IMAGE_PREFIX}/bin/python", "-m", "pip", "install", "--no-deps", "--no-cache-dir", "--requirement"]
        steps = [shlex.join([*install, name]) for name in files if name in (HASHED_LIST, UNHASHED_LIST)]
        for name, target in lock.links.items():
            link = f"{IMAGE_PREFIX}/{name}"
            linking = shlex.join(["ln", "-sfr", f"{IMAGE_PREFIX}/{target}", link])
            steps.append(f"if [ -d {shlex.quote(os.path.dirname(link))} ]; then {linking}; fi")
        fields = {
            "platform": lock.platform,
            "prefix": IMAGE_PREFIX,
            "micromamba_url": shlex.quote(redact(self._conda.url(tool))),
            "micromamba_sha256": tool.sha256,
            "more_steps": "".join(f" \\\n && {command}" for command in steps),
            "variables": activation(variables, self._packages.gpu),
            **self._final_stage(container),
        }
        template = (shipped("environments") / "base/export.Dockerfile").read_text(encoding="utf-8")
        return re.sub(r"@(\w+)@", lambda match: fields[match[1]], template)

    def _final_stage(self, container: Container) -> dict[str, str]:
        """The user's own image or Dockerfile, or else the recipe of the default base."""
        default = (shipped("environments") / "base/Dockerfile").read_text(encoding="utf-8")
        image = container.image or self._settings.base_image
        text = container.dockerfile or f"FROM {image}"
        if not container.is_custom and image == DEFAULT_BASE_IMAGE:
            text = default[default.index("FROM ") :].replace(DEBIAN, "$DEBIAN_IMAGE")
        # An argument of a FROM line must come before the first stage.
        start = re.search(r"(?im)^\s*FROM\s", text)
        split = start.start() if start else 0
        return {"arguments": f"{text[:split]}ARG DEBIAN_IMAGE={json.dumps(DEBIAN)}", "base": text[split:].strip()}
