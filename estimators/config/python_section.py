"""Which Python a job gets, and which packages."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from estimators.config.catalogue import load_entry
from estimators.config.conda_dependencies import PACKAGE_LIST, CondaDependencies
from estimators.config.packages import conda_package, overlay, pip_package, refuse_clashes
from estimators.config.requirements import Requirements
from estimators.config.section import Field, Section
from estimators.errors import ConfigurationError
from estimators.store import kinds
from estimators.store.credentials import redact
from estimators.store.text_files import find_path

DEFAULT_ENTRY = "python-3.8"
OPTIONAL_TEXT = kinds.TEXT.or_none()
NAMES = kinds.list_of(kinds.TEXT, "['train']")
# The fields that add packages to an entry's.
ADDITIONS = ("pip_requirements_file", "conda_packages", "pip_packages")
PACKAGE_SOURCES = ("conda_dependencies_file", *ADDITIONS)


class PythonSection(Section):
    """`conda_dependencies` is the whole list. Unless assigned, it follows the other fields and keeps its edits."""

    INERT = ("base_conda_environment",)

    user_managed_dependencies = Field(kinds.FLAG, False, "Use an existing Python and install nothing.")
    interpreter_path = Field(kinds.TEXT, "python", "The Python of a user-managed environment.")
    catalogue_entry = Field(OPTIONAL_TEXT, None, "A name from `estimators versions`, or an entry's YAML file.")
    use_gpu = Field(kinds.FLAG, False, "Take the entry's GPU builds, and give the job the GPUs.")
    conda_packages = Field(PACKAGE_LIST, [], "Conda packages to add to the entry's.")
    pip_packages = Field(PACKAGE_LIST, [], "Pip packages to add to the entry's.")
    pip_requirements_file = Field(OPTIONAL_TEXT, None, "A requirements file, pyproject.toml or uv.lock to add.")
    extras = Field(NAMES, [], "The pyproject.toml's optional dependencies to install.")
    dependency_groups = Field(NAMES, [], "The pyproject.toml's dependency groups to install.")
    conda_dependencies_file = Field(OPTIONAL_TEXT, None, "A conda file that replaces the entry's packages.")
    as_of = Field(kinds.DATE.or_none(), None, "Resolve unpinned packages as of this date.")

    def __init__(self, **kwargs: Any) -> None:
        self._base: Path | None = None
        self._dependencies: CondaDependencies | None = None
        self._as_declared: dict[str, Any] | None = None
        for name, value in kwargs.items():
            setattr(self, name, value)

    @property
    def conda_dependencies(self) -> CondaDependencies:
        return self.resolve_dependencies(Path.cwd())

    @conda_dependencies.setter
    def conda_dependencies(self, value: CondaDependencies | None) -> None:
        self._dependencies = kinds.instance_of(CondaDependencies).or_none().check(value, "conda_dependencies")
        self._as_declared = None
        if value is not None:
            for name in ADDITIONS:
                vars(self).pop(name, None)

    @property
    def has_own_list(self) -> bool:
        """Whether `conda_dependencies` was assigned or edited, so that the fields no longer say all of it."""
        return self._dependencies is not None and self._dependencies.as_dict() != self._as_declared

    @property
    def base(self) -> Path | None:
        """Where relative paths start, once an estimator or a file has fixed it."""
        return self._base

    def additions(self) -> list[str]:
        """Those of the fields that add packages which are set. A whole list cannot go with any."""
        return [name for name in ADDITIONS if getattr(self, name)]

    def anchor(self, base: Path) -> None:
        self._base = base

    def entry_reference(self, base: Path) -> str | None:
        if self.catalogue_entry and self.catalogue_entry.endswith(".yml"):
            return str(find_path(self.catalogue_entry, self._base or base))
        return self.catalogue_entry

    def resolve_dependencies(self, base: Path) -> CondaDependencies:
        if self._dependencies is not None and self._as_declared is None:
            if others := self.additions():
                message = f"conda_dependencies was assigned, and is the whole list, so it cannot go with {others[0]}."
                raise ConfigurationError(message, "Add those packages to conda_dependencies.")
            return self._dependencies
        declared = self._declared(self._base or base)
        as_declared = declared.as_dict()
        # An equal list stays the same object, which the caller may hold and edit later.
        if self._dependencies is None or as_declared != self._as_declared:
            if self._dependencies is not None and self._as_declared is not None:
                _repeat_edits(CondaDependencies(_underlying_structure=self._as_declared), self._dependencies, declared)
            self._dependencies, self._as_declared = declared, as_declared
        return self._dependencies

    def __setattr__(self, name: str, value: object) -> None:
        super().__setattr__(name, value)
        if name == "conda_dependencies_file" and value:
            self._dependencies = None

    def __repr__(self) -> str:
        return redact(super().__repr__())

    def _declared(self, base: Path) -> CondaDependencies:
        if self.conda_dependencies_file:
            if others := self.additions():
                raise ConfigurationError(
                    f"conda_dependencies_file replaces every package, so it cannot go with {' or '.join(others)}.",
                    f"Move those packages into {self.conda_dependencies_file}.",
                )
            return CondaDependencies.from_file(find_path(self.conda_dependencies_file, base), "conda_dependencies_file")
        from_file, from_list = Requirements(base), Requirements(base)
        if self.pip_requirements_file:
            from_file.add_file(find_path(self.pip_requirements_file, base), "pip_requirements_file")
        source = "conda_packages"
        try:
            sourced = [(source, conda_package(text)) for text in self.conda_packages]
            source = "pip_packages"
            for line in self.pip_packages:
                from_list.add_line(line, base)
        except ConfigurationError as error:
            raise ConfigurationError(f"{source}: {error.message}", error.hint) from None
        sourced += [(f"pip_requirements_file {self.pip_requirements_file}", pip_package(t)) for t in from_file.packages]
        sourced += [("pip_packages", pip_package(text)) for text in from_list.packages]
        refuse_clashes(sourced)
        entry = load_entry(self.entry_reference(base) or DEFAULT_ENTRY)
        conda, pip = overlay(
            entry.packages(self.use_gpu), (self.conda_packages, from_file.packages + from_list.packages)
        )
        return CondaDependencies.from_lists(conda, [*from_file.options, *from_list.options, *pip])


def _repeat_edits(before: CondaDependencies, after: CondaDependencies, target: CondaDependencies) -> None:
    for name, remove, add in (
        ("conda_packages", target.remove_conda_package, target.add_conda_package),
        ("pip_packages", target.remove_pip_package, target.add_pip_package),
        ("pip_options", target.remove_pip_option, target.set_pip_option),
        ("conda_channels", target.remove_channel, target.add_channel),
    ):
        old, new = getattr(before, name), getattr(after, name)
        for text in (text for text in old if text not in new):
            remove(text)
        for text in (text for text in new if text not in old):
            add(text)
    for name in before.variables.keys() - after.variables.keys():
        target.variables.pop(name, None)
    target.variables |= {name: text for name, text in after.variables.items() if before.variables.get(name) != text}
