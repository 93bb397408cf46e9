"""Let an estimator add to or take from the base's parameters without writing all of them again."""

from __future__ import annotations

import functools
from collections.abc import Callable, Collection
from typing import Any, TypeVar

F = TypeVar("F", bound=Callable[..., None])


def extends(parent: Callable[..., None], without: Collection[str] = ()) -> Callable[[F], F]:
    """Give an `__init__(self, source_directory, *, own, **inherited)` its whole, true signature."""
    import inspect

    def decorate(constructor: F) -> F:
        own = [p for p in inspect.signature(constructor).parameters.values() if p.kind is not p.VAR_KEYWORD]
        taken = {*without, *(parameter.name for parameter in own)}
        inherited = [p for p in inspect.signature(parent).parameters.values() if p.name not in taken]
        signature = inspect.Signature([*own, *inherited])

        @functools.wraps(constructor)
        def checked(self: object, *args: Any, **kwargs: Any) -> None:
            for name in kwargs.keys() - signature.parameters.keys():
                raise TypeError(f"{type(self).__name__}() got an unexpected keyword argument {name!r}")
            constructor(self, *args, **kwargs)

        checked.__signature__ = signature  # type: ignore[attr-defined]
        return checked  # type: ignore[return-value]

    return decorate
