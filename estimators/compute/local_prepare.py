"""Get this machine ready for a job: image, prefix, launcher and ports."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from estimators.compute.local_checks import fall_back
from estimators.compute.target import Prepared
from estimators.errors import BuildError
from estimators.job import Container, Job
from estimators.launch.mpi import MpiBuild
from estimators.launch.ranks import description
from estimators.runtime.records import RunFolder
from estimators.runtime.roster import LOOPBACK, free_ports, port_names
from estimators.runtime.system import usable_cores
from estimators.store.patterns import lazy_pattern
from estimators.store.records import read_record
from estimators.store.settings import Settings
from estimators.store.system import host_platform

# build/ is loaded where it is used, so that a job with no image or packages starts sooner.
if TYPE_CHECKING:
    from estimators.build.lock import Lock

OLD_JOBLIB = lazy_pattern(rb"(?m)^(from|import) sklearn\.externals(\.| import .*)joblib")
FIND_MPIRUN = """
import subprocess, sys
sys.path.insert(0, sys.argv[1])
from estimators.open_mpi import find_mpirun
print(find_mpirun(), flush=True)
subprocess.call([find_mpirun(), "--version"], stderr=subprocess.STDOUT)
"""


def prepare(job: Job, folder: RunFolder, settings: Settings) -> Prepared:
    prepared = Prepared(job.interpreter or "python", _cores(job))
    if job.container:
        from estimators.build import base_image, engine

        try:
            image = base_image.ensure_image(job.container, settings)
            prepared = prepared._replace(image=image.name, image_id=image.id, image_path=image.path)
            prepared = prepared._replace(rootless=engine.is_rootless())
        except BuildError as error:
            prepared = prepared._replace(warnings=[fall_back(job, error, settings)])
    if job.packages:
        prepared, lock = with_environment(prepared, job, folder, settings)
    if job.launcher == "mpi" and prepared.mpi is None:
        hint = "Install Open MPI or MPICH beside that Python, or let estimators manage the environment."
        asked = ["-B", "-c", FIND_MPIRUN, folder.runtime]
        mpirun, _, banner = _python(job, prepared, folder, "Looking for mpirun", asked, hint).partition("\n")
        prepared = prepared._replace(mpi=MpiBuild.from_banner(mpirun, banner))
    warnings = [*prepared.warnings, *check_script(job, prepared, folder)]
    if job.packages and job.container and job.container.installs_packages and prepared.image:
        prepared = baked(prepared, job, lock, settings)
    names = _port_names(job)
    return prepared._replace(ports=dict(zip(names, free_ports(len(names), LOOPBACK), strict=True)), warnings=warnings)


def with_environment(prepared: Prepared, job: Job, folder: RunFolder, settings: Settings) -> tuple[Prepared, Lock]:
    """Lock the job's packages, and install them on this machine."""
    from estimators.build.lock import Lock
    from estimators.build.locking import lock_for
    from estimators.build.prefix import ensure_prefix
    from estimators.build.steps import say

    assert job.packages is not None
    kept = folder.lock
    lock = Lock.load(kept) if os.path.exists(kept) else lock_for(job.packages, host_platform(), settings)
    lock.save(kept)
    prefix = ensure_prefix(lock, settings, job.packages)
    prepared = in_prefix(prepared, str(prefix.path), lock)._replace(variables=prefix.variables)
    say(f"The environment is ready: {prefix.path}")
    return prepared._replace(warnings=[*prepared.warnings, *_joblib_warnings(job, lock, folder)]), lock


def relocated(prepared: Prepared, prefix: str, lock: Lock) -> Prepared:
    """The same environment, where a copy of it is at another path."""
    variables = {name: value.replace(str(prepared.prefix), prefix) for name, value in prepared.variables.items()}
    return in_prefix(prepared, prefix, lock)._replace(variables=variables)


def baked(prepared: Prepared, job: Job, lock: Lock, settings: Settings) -> Prepared:
    """The same environment, in an image."""
    from estimators.build.bake import bake
    from estimators.build.layers import IMAGE_PREFIX

    assert job.packages is not None
    image = bake(lock, job.packages, job.container or Container(""), {}, settings)
    prepared = relocated(prepared, IMAGE_PREFIX, lock)
    return prepared._replace(image=image.name, image_id=image.id, image_path=image.path, baked=True)


def preview(job: Job, settings: Settings) -> Prepared:
    from estimators.build import base_image
    from estimators.build.locking import known_lock
    from estimators.build.prefix import prefix_path
    from estimators.config.packages import conda_package

    python = sys.executable if job.interpreter == "python" and not job.container else job.interpreter
    prepared = Prepared(python or "python", _cores(job), ports=dict.fromkeys(_port_names(job), "<free port>"))
    if job.container:
        name = base_image.image_name(job.container, settings)
        prepared = prepared._replace(image=name, image_id=name, image_path="<the image's PATH>")
    if job.packages and (lock := known_lock(job.packages, host_platform(), settings)):
        return in_prefix(prepared, str(prefix_path(lock, settings)), lock)
    if job.packages:
        prefix = os.path.join(settings.cache, "envs", "<after the solve>")
        prepared = prepared._replace(prefix=prefix, python=f"{prefix}/bin/python")
    if job.launcher == "mpi":
        named = [
            each for each in map(conda_package, job.packages.conda if job.packages else ()) if each.name == "openmpi"
        ]
        major = (4 if named[0].allows("<5") else 5) if named else 0
        mpirun = f"{prepared.prefix}/bin/mpirun" if prepared.prefix else "<that Python's mpirun>"
        prepared = prepared._replace(mpi=MpiBuild(mpirun, major))
    return prepared


def _cores(job: Job) -> int:
    """For each node."""
    return min(job.cores or max(1, usable_cores() // job.node_count), usable_cores())


def in_prefix(prepared: Prepared, prefix: str, lock: Lock) -> Prepared:
    file = lock.conda_file("mpi")
    major = int(file.version.split(".")[0]) if file and file.name == "openmpi" else 0
    return prepared._replace(
        prefix=prefix, python=f"{prefix}/bin/python", mpi=MpiBuild(f"{prefix}/bin/mpirun", major) if file else None
    )


def _python(job: Job, prepared: Prepared, folder: RunFolder, what: str, arguments: list[str], hint: str) -> str:
    """Ask the job's own Python something, where the job will run."""
    from estimators.build import engine
    from estimators.build.steps import run_tool, tool_environment

    command = [prepared.python, *arguments]
    if prepared.image_id:
        volumes = [engine.mount_option(path, path, "readonly") for path in (folder.path, prepared.prefix) if path]
        options = ["--rm", "--pull=never", "--network=none", "--entrypoint=", f"--workdir={folder.work}", *volumes]
        options += ["--env=LANG=C.UTF-8", f"--user={0 if prepared.rootless else os.getuid()}"]
        options += _mounts_and_variables(job.container.arguments if job.container else ())
        command = ["docker", "run", *options, prepared.image_id, *command]
    environment = tool_environment() if prepared.prefix else None
    return run_tool(what, command, environment=environment, folder=folder.work, hint=hint, capture=True)


def _mounts_and_variables(arguments: Sequence[str]) -> list[str]:
    """Those of the user's Docker arguments that may bring the Python, or what it imports."""
    options = ("-v", "--volume", "--volumes-from", "--mount", "-e", "--env", "--env-file")
    pairs = zip(["", *arguments], arguments, strict=False)
    return [word for before, word in pairs if before in options or word.partition("=")[0] in options]


def check_script(job: Job, prepared: Prepared, folder: RunFolder) -> list[str]:
    """Lint was reported at submission, and so were the imports that could be judged then."""
    script, checks = job.roles[0].script, [name for name in job.checks if name != "lint"]
    if not script or not checks or not script.endswith(".py"):
        return []
    from estimators.build.script_report import report

    checker = os.path.join(folder.runtime, "estimators", "check.py")
    hint = "Pass _disable_validation=True to skip the check."
    found = json.loads(_python(job, prepared, folder, "Checking the script", ["-B", checker, script], hint))
    heard = {text.partition(", which ")[0] for text in read_record(folder.file("run.json"))["warnings"]}
    return [text for text in report(found, checks) if text.partition(", which ")[0] not in heard]


def _joblib_warnings(job: Job, lock: Lock, folder: RunFolder) -> list[str]:
    """The commonest way in which an unpinned package breaks an old script."""
    from estimators.config.catalogue import version_order

    script, version = job.roles[0].script, lock.versions().get("scikit-learn", "0")
    text = Path(folder.work, script).read_bytes() if script and script != "-m" else b""
    if version_order(version) >= [0, 23] and OLD_JOBLIB.search(text) and "joblib" not in job.shims:
        return [
            f"{script} imports sklearn.externals.joblib, which scikit-learn {version} lacks. Pin 'scikit-learn<0.23'."
        ]
    return []


def _port_names(job: Job) -> list[str]:
    """The agents of several nodes find their own."""
    return port_names(description(job, RunFolder(""), {}), 0) if job.node_count == 1 else []
