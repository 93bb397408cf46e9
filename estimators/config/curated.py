"""SDK v1's curated environments and base images, as catalogue entries."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, NamedTuple

from estimators.config.catalogue import list_versions, load_entry, version_order
from estimators.config.packages import parse_all
from estimators.config.python_section import DEFAULT_ENTRY
from estimators.errors import warn

if TYPE_CHECKING:
    from estimators.config.environment import Environment
    from estimators.config.python_section import PythonSection

PREFIX = "azureml-"
DEFAULT_CPU_IMAGE = "azureml/openmpi4.1.0-ubuntu20.04"
DEFAULT_GPU_IMAGE = "azureml/openmpi4.1.0-cuda11.1-cudnn8-ubuntu20.04"
FRAMEWORK = re.compile(r"(chainer|tensorflow|pytorch|scikit-learn|sklearn|lightgbm|xgboost)-(\d+(?:\.\d+)+)")
TUTORIAL = ["numpy", "pandas", "scikit-learn", "matplotlib", "tqdm"]
LISTED = [
    *("Minimal", "Tutorial", "Scikit-learn-0.20.3", "Chainer-5.1.0-CPU", "Chainer-5.1.0-GPU"),
    *(f"TensorFlow-{version}-CPU" for version in ("1.10", "1.12", "1.13", "2.0", "2.1", "2.2", "2.3")),
    *(f"TensorFlow-{version}-GPU" for version in ("1.13", "2.0", "2.1", "2.2", "2.3")),
    *(f"PyTorch-1.{minor}-{device}" for minor in range(7) for device in ("CPU", "GPU")),
]


class Family(NamedTuple):
    """`pythons` has, from each version of the framework on, a Python for which it has builds."""

    entry: str
    package: str
    pythons: dict[str, str]
    companions: tuple[str, ...] = ()


SKLEARN = Family(
    "sklearn", "scikit-learn", {"0": "3.7", "0.22": "3.8", "1.2": "3.10", "1.8": "3.12"}, ("scipy", "pandas")
)
FAMILIES = {
    "chainer": Family("chainer", "chainer", {"0": "3.6.2", "7.5": "3.8"}),
    "tensorflow": Family("tensorflow", "tensorflow", {"0": "3.6.2", "2.4": "3.8", "2.12": "3.10", "2.21": "3.12"}),
    "pytorch": Family(
        "pytorch", "torch", {"0": "3.6.2", "1.7": "3.8", "2.0": "3.10", "2.11": "3.12"}, ("torchvision",)
    ),
    "scikit-learn": SKLEARN,
    "sklearn": SKLEARN,
    "lightgbm": Family("python", "lightgbm", {"0": "3.8"}, ("scikit-learn", "pandas")),
    "xgboost": Family("python", "xgboost", {"0": "3.8", "3": "3.10"}, ("scikit-learn", "pandas")),
}


def is_curated(name: object) -> bool:
    return str(name).lower().startswith(PREFIX)


def curated_names() -> list[str]:
    """Those that are a catalogue entry as it stands."""
    return [f"AzureML-{name}" for name in LISTED]


def fill_curated(environment: Environment, name: str) -> Environment:
    environment.name, environment.version, environment.docker.enabled = name, "1", True
    if message := choose_packages(environment.python, name):
        warn(message)
    return environment


def choose_packages(python: PythonSection, name: str) -> str | None:
    """Set what the name of a curated environment or image says. Return a warning if it has no entry of its own."""
    words = name.lower()
    python.use_gpu = bool(re.search(r"gpu|cuda", words))
    named_python = re.search(r"-py(3)(\d+)", words)
    pins = [f"python={named_python[1]}.{named_python[2]}"] if named_python else []
    found = FRAMEWORK.search(words)
    if not found:
        python.catalogue_entry, python.conda_packages = DEFAULT_ENTRY, pins
        python.pip_packages = TUTORIAL if "tutorial" in words else []
        known = re.search(r"minimal|tutorial", words)
        return None if known else f"{name} has no entry in the catalogue, so it is {DEFAULT_ENTRY}, with no packages."
    family, version = FAMILIES[found[1]], found[2]
    versions = list_versions(family.entry) if family.entry != "python" else []
    if same := [each for each in versions if version_order(each)[:2] == version_order(version)[:2]]:
        python.catalogue_entry = f"{family.entry}-{same[0]}"
        if version in same or version.count(".") == 1:
            return None
        python.pip_packages = [f"{family.package}=={version}"]
        return f"{name} has no entry in the catalogue. It is {python.catalogue_entry}, with {python.pip_packages[0]}."
    suited = [each for since, each in family.pythons.items() if version_order(since) <= version_order(version)][-1]
    python.conda_packages = pins or [f"python={suited}"]
    pin = f"{version}.*" if version.count(".") == 1 else version
    python.pip_packages = [f"{family.package}=={pin}", *family.companions]
    if family.package == "tensorflow" and version_order(version) < [2, 8]:
        python.pip_packages.append("protobuf<3.21")  # These versions set no limit, and fail to import with a later one.
    if family.package == "torch" and version_order(version) < [2, 3]:
        python.pip_packages.append("numpy<2")
    python.catalogue_entry = _nearest(family, version, versions)
    pinned = ", ".join([python.pip_packages[0], *python.conda_packages])
    return (
        f"{name} has no entry in the catalogue. It is the nearest that fits, {python.catalogue_entry}, with {pinned}."
    )


def _nearest(family: Family, version: str, versions: list[str]) -> str:
    """An entry fits if it pins nothing that belongs to its own version of the framework."""
    wanted = version_order(version)[:2]

    def distance(other: str) -> list[int]:
        return [abs(a - b) for a, b in zip(version_order(other), wanted, strict=False)]

    for each in sorted(versions, key=distance):
        entry = load_entry(f"{family.entry}-{each}")
        others = {package.identity for package in parse_all(*entry.packages(False))} - {"python", family.package}
        if not entry.period and others <= {*family.companions, "tensorboard"}:
            return entry.name
    return DEFAULT_ENTRY
