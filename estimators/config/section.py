"""Configuration objects that declare their fields once, for checks, files and the JSON Schema."""

from __future__ import annotations

import copy
import re
from typing import Any, ClassVar, Generic, TypeVar

from estimators.errors import nearest_hint, warn
from estimators.store.kinds import Kind, instance_of

T = TypeVar("T")
S = TypeVar("S", bound="Section")


def camel_case(name: str) -> str:
    return re.sub(r"_(.)", lambda match: match[1].upper(), name)


class Field(Generic[T]):
    """An attribute that is checked when it is assigned. In a file its key is in camel case."""

    section: type[Section] | None = None

    def __init__(self, kind: Kind[T], default: T, description: str, *, secret: bool = False) -> None:
        self.kind = kind
        self.default = default
        self.description = description
        self.secret = secret

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name
        self.key = camel_case(name)

    def __get__(self, instance: Any, owner: type) -> T:
        if instance is None:
            return self  # type: ignore[return-value]
        values = vars(instance)
        if self.name not in values and (self.section or isinstance(self.default, list | dict)):
            # Kept, so that an edit in place counts.
            values[self.name] = self.section() if self.section else copy.copy(self.default)
        return values.get(self.name, self.default)  # type: ignore[no-any-return]

    def __set__(self, instance: Any, value: T) -> None:
        vars(instance)[self.name] = self.kind.check(value, self.name)


def subsection(cls: type[S], description: str) -> Field[S]:
    field: Field[Any] = Field(instance_of(cls), None, description)
    field.section = cls
    return field


class Section:
    # Keys that SDK v1 wrote, or attributes that its users set, with no meaning here.
    INERT: ClassVar[tuple[str, ...]] = ()

    @classmethod
    def fields(cls) -> dict[str, Field[Any]]:
        members = {name: value for base in reversed(cls.__mro__) for name, value in vars(base).items()}
        return {name: value for name, value in members.items() if isinstance(value, Field)}

    def is_given(self, name: str) -> bool:
        """Whether a value was assigned, even one equal to the default."""
        return name in vars(self)

    def sharing_copy(self: S) -> S:
        """A copy whose lists, mappings and sections are this one's, so that edits inside them count for both."""
        for name in self.fields():
            getattr(self, name)
        return copy.copy(self)

    def check(self) -> None:
        """Catch what assignment cannot: a list or mapping that was edited in place."""
        for name, field in self.fields().items():
            if self.is_given(name):
                value = field.kind.check(getattr(self, name), name)
                if isinstance(value, Section):
                    value.check()

    def __setattr__(self, name: str, value: object) -> None:
        if not name.startswith("_") and not hasattr(type(self), name):
            hint = "" if name in self.INERT else " " + nearest_hint(name, self.fields())
            warn(f"{type(self).__name__}.{name} has no effect here.{hint}")
        super().__setattr__(name, value)

    def __repr__(self) -> str:
        shown = (name for name, field in self.fields().items() if self.is_given(name) and not field.secret)
        return f"{type(self).__name__}({', '.join(f'{name}={getattr(self, name)!r}' for name in shown)})"
