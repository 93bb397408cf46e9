"""The JSON Schema of run configuration files. `python -m estimators.config.schema` prints it."""

from __future__ import annotations

import json
from typing import Any

from estimators.config.documents import INLINE_PACKAGES
from estimators.config.python_section import PythonSection
from estimators.config.run_configuration import RunConfiguration
from estimators.config.section import Section, camel_case


def section_schema(cls: type[Section]) -> dict[str, Any]:
    properties: dict[str, Any] = {}
    for field in cls.fields().values():
        schema = section_schema(field.section) if field.section else field.kind.schema
        forms = list(schema.get("anyOf", [schema, {"type": "null"}]))
        if field.name == "environment":
            forms.append({"type": "string", "description": "A file that holds the environment."})
        properties[field.key] = {"description": field.description, "anyOf": forms}
    if cls is PythonSection:
        description = "The whole list of packages, written as in a conda file."
        properties[INLINE_PACKAGES] = {"description": description, "type": ["object", "null"]}
    properties |= {camel_case(name): {"description": "Written by SDK v1; no effect."} for name in cls.INERT}
    return {"type": "object", "properties": properties, "additionalProperties": False}


def run_configuration_schema() -> dict[str, Any]:
    head = {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": "estimators run configuration"}
    return head | section_schema(RunConfiguration)


if __name__ == "__main__":
    print(json.dumps(run_configuration_schema(), indent=1))
