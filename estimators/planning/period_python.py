"""The Python for an old job that names none. SDK v1's default was older when its packages were new."""

from __future__ import annotations

from pathlib import Path

from estimators.config.catalogue import Entry, list_versions, load_entry
from estimators.config.conda_dependencies import DEFAULT_PYTHON
from estimators.config.packages import Package, parse_all
from estimators.config.python_section import DEFAULT_ENTRY, PythonSection

UNCHOSEN_PYTHONS = {DEFAULT_PYTHON, "python=3.10.18"}
# The SDK's default Python until each date.
PERIOD_PYTHONS = {"2022-01-01": "3.6.2", "2024-01-01": "3.8.13"}
# A package's first release with wheels for Python 3.8, and its first for 3.10.
FIRST_BUILDS = {
    "matplotlib": ("3.1.2", "3.5"),
    "numpy": ("1.17.3", "1.21.2"),
    "pandas": ("0.25.2", "1.3.3"),
    "pillow": ("6.2.1", "8.3.2"),
    "scikit-learn": ("0.22", "1.0.2"),
    "scipy": ("1.3.2", "1.7.2"),
    "tensorflow": ("2.2", "2.8"),
    "torch": ("1.4", "1.11"),
    "torchvision": ("0.5", "0.12"),
}
ENTRY_FAMILIES = {"tensorflow": "tensorflow", "torch": "pytorch"}


def use_period_python(python: PythonSection, source: Path, as_of: str | None) -> list[str]:
    """Replace a default Python that the date, or a pinned package, has no builds for. Return the warnings."""
    dependencies = python.resolve_dependencies(source)
    unchosen = UNCHOSEN_PYTHONS & set(dependencies.conda_packages)
    version = next((each for until, each in PERIOD_PYTHONS.items() if as_of and as_of < until), None)
    if version and unchosen - {f"python={version}"}:
        dependencies.set_python_version(version)
        return [f"The job has Python {version}, which was SDK v1's default on {as_of}."]
    if not unchosen or python.catalogue_entry not in (None, DEFAULT_ENTRY):
        return []
    packages = [p for p in parse_all(dependencies.conda_packages, dependencies.pip_packages) if not p.marker]
    for place, version in enumerate(PERIOD_PYTHONS.values()):
        old = [
            p for p in packages if p.identity in FIRST_BUILDS and not p.allows(f">={FIRST_BUILDS[p.identity][place]}")
        ]
        if old and f"python={version}" not in unchosen:
            # The entry's limits hold the unpinned packages to those that work with this framework.
            if entry := _entry_for([each for each in packages if each.text in dependencies.pip_packages]):
                python.conda_dependencies, python.catalogue_entry, version = dependencies, entry.name, "3.6.2"
            dependencies.set_python_version(version)
            return [f"The job has Python {version}, since {old[0].text} has no builds for the default one."]
    return []


def _entry_for(packages: list[Package]) -> Entry | None:
    package = next((each for each in packages if each.is_pinned and each.identity in ENTRY_FAMILIES), None)
    if package is None:
        return None
    family = ENTRY_FAMILIES[package.identity]
    entries = (load_entry(f"{family}-{each}") for each in list_versions(family) if package.allows(f"=={each}.*"))
    return next((entry for entry in entries if "python=3.6.2" in entry.conda), None)
