"""The half of a translation that settles a job's packages and its container."""

from __future__ import annotations

import re
from pathlib import Path

from estimators.config import support
from estimators.config.catalogue import Entry, load_entry
from estimators.config.conda_dependencies import DEFAULT_PYTHON
from estimators.config.docker import DEFAULT_SHM_SIZE
from estimators.config.packages import parse_all, pip_package, refuse_clashes
from estimators.config.python_section import DEFAULT_ENTRY, PACKAGE_SOURCES, PythonSection
from estimators.config.requirements import PROJECT_OPTIONS, project_file
from estimators.config.run_configuration import RunConfiguration
from estimators.errors import ConfigurationError
from estimators.job import Container, Login, OwnPackage, Packages, Role
from estimators.planning.compiler import with_compiler
from estimators.runs.source_scan import Source
from estimators.runtime.sdk_names import VENDOR_INDEX
from estimators.store.text_files import find_path, read_text

DEFAULT_MPI = "openmpi=4.1"


def container_of(configuration: RunConfiguration, source: Path, warnings: list[str]) -> Container | None:
    """Docker is on if either of its two switches is, or if neither was touched and an image is named."""
    options, section = configuration.docker, configuration.environment.docker
    if section.base_image and section.base_dockerfile:
        raise ConfigurationError("base_image cannot go with base_dockerfile.", "Set one of them to None.")
    custom = bool(section.base_image or section.base_dockerfile)
    decided = options.is_given("use_docker") or section.is_given("enabled")
    wanted = options.use_docker or section.enabled or (custom and not decided)
    sizes = (options.shm_size, section.shm_size)
    shm_size = next((size for size in sizes if size not in (None, DEFAULT_SHM_SIZE)), DEFAULT_SHM_SIZE)
    arguments = [*section.arguments, *options.arguments]
    # The default image has no Python, so with no image of the user's, user-managed means the caller's.
    if not wanted or (configuration.environment.python.user_managed_dependencies and not custom):
        unused = {"The image": custom, "shm_size": shm_size != DEFAULT_SHM_SIZE, "docker.arguments": arguments}
        warnings += [f"{name} has no effect: the job runs outside Docker." for name, given in unused.items() if given]
        return None
    registry, image = section.base_image_registry, section.base_image
    address = registry.address and re.sub(r"^https?://|/+$", "", registry.address)
    if address and not custom:
        warnings.append("image_registry_details has no effect without custom_docker_image.")
    if address and image and not image.startswith(f"{address}/"):
        image = f"{address}/{image}"
    login = Login(address, registry.username, registry.password) if registry.username and custom else None
    dockerfile = section.base_dockerfile
    if dockerfile and "\n" not in dockerfile and not re.match(r"(?i)FROM\s", dockerfile):
        dockerfile = read_text(find_path(dockerfile, source), "base_dockerfile")
    return Container(str(shm_size), image, dockerfile, login, arguments)


def packages_of(
    configuration: RunConfiguration, snapshot: Source, role: Role, communicator: str, gpu: bool, warnings: list[str]
) -> tuple[Packages | None, dict[str, str], list[OwnPackage]]:
    """The packages, None where the user manages them, the variables that they come with, and the snapshot's own."""
    python, source = configuration.environment.python, snapshot.root
    if python.user_managed_dependencies:
        if python.as_of:
            warnings.append("as_of has no effect: nothing is installed in a user-managed environment.")
        warnings += support.launch_warnings(communicator, gpu, [], [])
        return None, {}, []
    if python.interpreter_path != "python":
        warnings.append("interpreter_path has no effect unless user_managed_dependencies is true.")
    dependencies = python.resolve_dependencies(source)
    conda, pip = dependencies.conda_packages, without_vendor_sdk(dependencies.pip_packages)
    conda = [text for text in conda if not text.startswith("azureml")]
    refuse_clashes([("conda_dependencies", package) for package in parse_all(conda, pip)])
    reference = _entry_reference(python, conda, source)
    entry = load_entry(reference) if reference else None
    if entry and python.use_gpu and not gpu:
        conda, pip = entry.moved_to_cpu(conda, pip)
    options = [line for line in dependencies.pip_options if not re.search(VENDOR_INDEX, line)]
    packages = Packages(conda, pip, options, dependencies.conda_channels, reference)
    packages, own = _with_projects(packages, python, entry, snapshot, warnings)
    is_bare = not own and not python.has_own_list and not any(getattr(python, name) for name in PACKAGE_SOURCES)
    if role.script == "-m" and is_bare and "pyproject.toml" in snapshot.files:
        warnings.append("To install what pyproject.toml lists, give pip_requirements_file='pyproject.toml'.")
    conda, pip = list(packages.conda), without_vendor_sdk(list(packages.pip))
    variables, skip_horovod = {}, False
    if entry:
        if python.use_gpu and gpu:
            support.require_gpu_builds(entry)
        launcher = support.launcher_name(communicator, configuration.tensorflow.parameter_server_count)
        support.require_launcher(entry, launcher, "communicator", conda, pip)
        variables = entry.job_variables(launcher, python.use_gpu and gpu)
        from_entry = entry.horovod is not None and f"horovod=={entry.horovod.version}" in pip
        named = any(pip_package(text).name == "horovod" for text in python.pip_packages)
        if from_entry and not named and communicator != "Mpi":
            skip_horovod = bool(support.horovod_obstacle(conda, pip)) or not _mentions_horovod(snapshot, role)
    if not skip_horovod:
        support.require_horovod(entry, conda, pip)
    warnings += support.launch_warnings(communicator, gpu, conda, pip)
    if _lacks_mpi(conda, pip, communicator):
        conda.append(DEFAULT_MPI)
    packages = packages._replace(conda=conda, pip=pip, gpu=gpu and python.use_gpu)
    packages = with_compiler(packages._replace(as_of=python.as_of, skip_horovod=skip_horovod), snapshot, role)
    return packages, variables | dependencies.variables, own


def _lacks_mpi(conda: list[str], pip: list[str], communicator: str) -> bool:
    identities = {package.identity for package in parse_all(conda, pip)}
    compiles = {package.name for package in map(pip_package, pip)} & {"horovod", "mpi4py"}
    # Conda's Horovod brings the MPI that it was built for.
    has_mpi = "mpi" in identities or "horovod" in identities - compiles
    return (communicator == "Mpi" or bool(compiles)) and not has_mpi


def _with_projects(
    packages: Packages, python: PythonSection, entry: Entry | None, snapshot: Source, warnings: list[str]
) -> tuple[Packages, list[OwnPackage]]:
    """In a job that names no project, `-e .` installs a copy, which has its ignored files and whole metadata."""
    has_file = any(map(project_file, packages.pip_options))
    if not has_file and (python.extras or python.dependency_groups):
        name = "extras" if python.extras else "dependency_groups"
        raise ConfigurationError(f"{name} needs a project.", "Give pip_requirements_file='pyproject.toml'.")
    if not has_file and not any(line.startswith(PROJECT_OPTIONS) for line in packages.pip_options):
        return packages, []
    from estimators.planning.projects.merging import with_projects

    return with_projects(packages, python, entry, snapshot, warnings)


def without_vendor_sdk(pip: list[str]) -> list[str]:
    """The job's own runtime stands in for azureml-*. What scripts relied on them to bring stays."""
    vendor = [text for text in pip if re.fullmatch(r"azureml(-.*)?", pip_package(text).name)]
    kept = [text for text in pip if text not in vendor]
    names = {pip_package(text).name for text in kept}
    brought = [name for name in ("pandas", "mlflow") if name not in names and any(name in text for text in vendor)]
    return [*kept, *brought]


def _entry_reference(python: PythonSection, conda: list[str], source: Path) -> str | None:
    return python.entry_reference(source) or (DEFAULT_ENTRY if DEFAULT_PYTHON in conda else None)


def _mentions_horovod(source: Source, role: Role) -> bool:
    """A script may use Horovod in one process, or import it before it knows whether it will."""
    if "horovod" in (role.shell_text or ""):
        return True
    imports = re.compile(rb"(?m)(^|[:;])[ \t]*(from |import ([\w. ]+, *)*) *horovod|import_module\([\"']horovod")
    return any(b"horovod" in text and imports.search(text) for text in source.python_texts())
