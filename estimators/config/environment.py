"""An environment: Python, packages, image and variables."""

from __future__ import annotations

from typing import Any

from estimators.config.docker import DockerSection
from estimators.config.python_section import PythonSection
from estimators.config.section import Field, Section, subsection
from estimators.store import kinds


class Environment(Section):
    INERT = ("spark", "databricks", "r", "inferencing_stack_version", "asset_id")

    name = Field(kinds.SCALAR.or_none(), None, "The name to register it under.")
    version = Field(kinds.SCALAR.or_none(), None, "The version that registering gave it.")
    python = subsection(PythonSection, "The interpreter and its packages.")
    docker = subsection(DockerSection, "The image.")
    environment_variables = Field(kinds.VARIABLES, {}, "Variables for the script.")

    def __init__(self, name: str | None = None, **kwargs: Any) -> None:
        self.name = name
        for key, value in kwargs.items():
            setattr(self, key, value)
