"""What SDK v1's service did for a job without being asked: its images, its clusters and its packages."""

from __future__ import annotations

import copy
import os
import re
from pathlib import Path

from estimators.config import legacy_mode
from estimators.config.docker import ContainerRegistry
from estimators.config.environment import Environment
from estimators.config.packages import normalise, parse_all
from estimators.config.run_configuration import RunConfiguration
from estimators.runs.source_scan import Source
from estimators.store import target_records
from estimators.store.folders import Store
from estimators.store.patterns import lazy_pattern
from estimators.store.settings import Settings

REGISTRY = "mcr.microsoft.com"
VENDOR_IMAGE = lazy_pattern(
    rf"(?:{re.escape(REGISTRY)}/azureml/|azureml/(?:base|intelmpi|openmpi|curated/|minimal|bert)).*"
)
# In a notebook's JSON a line starts with a quote.
IMPORT = lazy_pattern(r'(?m)^[ \t"]*(?:from[ \t]+([\w.]+)[ \t]+)?import[ \t]+(\([^)]*\)|[\w., \t*]+)')
# Modules that jobs had because azureml-defaults, or the service, brought their packages.
BROUGHT = {name: name for name in ("cloudpickle", "dill", "joblib", "mlflow", "numpy", "pandas", "pyarrow", "pytz")}
BROUGHT |= {"dateutil": "python-dateutil", "requests": "requests", "six": "six", "yaml": "pyyaml"}
# Packages that bring NumPy, or joblib, themselves.
BRINGS = {
    "numpy": {"pandas", "scikit-learn", "scipy", "matplotlib", "tensorflow", "chainer", "keras", "torchvision"},
    "joblib": {"scikit-learn"},
    "mlflow": {"mlflow-skinny", "azureml-mlflow"},
    "six": {"tensorflow", "chainer"},
}


def with_sdk_defaults(
    configuration: RunConfiguration, snapshot: Source, settings: Settings, warnings: list[str]
) -> RunConfiguration:
    """A copy, where anything changes. Outside the shim only a notebook and the two default images do."""
    is_on, is_notebook = legacy_mode.is_on(settings), (configuration.script or "").endswith(".ipynb")
    if not (is_on or is_notebook or VENDOR_IMAGE.fullmatch(configuration.environment.docker.base_image or "")):
        return configuration
    configuration = copy.copy(configuration)
    configuration.environment = environment = copy.deepcopy(configuration.environment)
    _replace_image(configuration, snapshot, settings, warnings)
    if is_on:
        _replace_cluster(configuration, settings, warnings)
    if not environment.python.user_managed_dependencies:
        wanted = _imported(snapshot, configuration.script) if is_on else set()
        _add_packages(environment, snapshot, wanted | ({"ipython"} if is_notebook else set()))
        if is_on:
            from estimators.planning.period_python import use_period_python

            as_of = environment.python.as_of or settings.as_of
            warnings += use_period_python(environment.python, snapshot.root, as_of)
    return configuration


def _replace_cluster(configuration: RunConfiguration, settings: Settings, warnings: list[str]) -> None:
    name = configuration.target
    if name.lower() != "local" and name not in target_records.names(Store(settings.home)):
        warnings.append(f"No target is called {name!r}, so the job runs on this machine. See `estimators compute add`.")
        configuration.target = "local"
        configuration.amlcompute = type(configuration.amlcompute)()


def _replace_image(configuration: RunConfiguration, snapshot: Source, settings: Settings, warnings: list[str]) -> None:
    from estimators.config.curated import DEFAULT_CPU_IMAGE, DEFAULT_GPU_IMAGE, choose_packages

    python, docker = configuration.environment.python, configuration.environment.docker
    image, address = docker.base_image or "", docker.base_image_registry.address
    found = VENDOR_IMAGE.fullmatch(image) or (address and VENDOR_IMAGE.fullmatch(f"{address}/{image}"))
    is_default = image in (DEFAULT_CPU_IMAGE, DEFAULT_GPU_IMAGE) and not address
    if not found or address not in (None, REGISTRY) or not (is_default or legacy_mode.is_on(settings)):
        return
    if not configuration.docker.is_given("use_docker") and not docker.is_given("enabled"):
        docker.enabled = True
    docker.base_image, docker.base_image_registry = None, ContainerRegistry()
    warnings.append(f"The image {image} is not pulled: the job's packages run in the default base image.")
    if python.user_managed_dependencies:  # It was the image's Python.
        python.user_managed_dependencies, python.interpreter_path, python.conda_dependencies = False, "python", None
        warnings += filter(None, [choose_packages(python, image)])
    elif "gpu" in image or "cuda" in image:
        dependencies, cuda = python.resolve_dependencies(snapshot.root), re.search(r"cuda(9|10|11)\.(\d)", image)
        names = {package.name for package in parse_all(dependencies.conda_packages, [])}
        if not python.catalogue_entry and not python.use_gpu:
            python.conda_dependencies = dependencies  # As listed, and not an entry's GPU builds.
            if cuda and not settings.cpu and "cudatoolkit" not in names:
                # conda-forge has no CUDA before 9.2.
                dependencies.add_conda_package("cudatoolkit=" + ("9.2" if cuda[1] == "9" else f"{cuda[1]}.{cuda[2]}"))
                dependencies.add_conda_package("cudnn")
        python.use_gpu = True


def _imported(snapshot: Source, script: str | None) -> set[str]:
    """Those of BROUGHT that the script imports, itself or through the source's modules. A command may run any file."""
    unread = {name for name in snapshot.files if name.endswith(".py")}
    own = {name.split("/")[0].removesuffix(".py") for name in unread}
    reached = {os.path.normpath(script)} & snapshot.files.keys() if script else set()
    reached, modules = reached or set(unread), set()
    while reached:
        unread -= reached
        paths = (snapshot.root / name for name in reached if os.access(snapshot.root / name, os.R_OK))
        statements = [found for path in paths for found in IMPORT.findall(path.read_text("utf-8", "replace"))]
        modules |= {name for origin, names in statements for name in re.findall(r"(?:^|,)\s*(\w+)", origin or names)}
        words = set(re.findall(r"\w+", str(statements)))
        reached = {name for name in unread if Path(name.removesuffix("/__init__.py")).stem in words}
    return {BROUGHT[module] for module in (modules & BROUGHT.keys()) - own}


def _add_packages(environment: Environment, snapshot: Source, wanted: set[str]) -> None:
    dependencies = environment.python.resolve_dependencies(snapshot.root)
    if any("--hash" in text for text in dependencies.pip_packages):
        return  # pip would refuse a package without one, and such a list is complete.
    listed = {package.identity for package in parse_all(dependencies.conda_packages, dependencies.pip_packages)}
    for package in sorted(wanted):
        if normalise(package) not in listed and not BRINGS.get(package, set()) & listed:
            dependencies.add_pip_package(package)
