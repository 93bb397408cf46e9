"""Let an estimator add to or take from the base's parameters without writing all of them again."""

from __future__ import annotations

import functools
from collections.abc import Callable, Collection
from types import MethodType
from typing import Any, TypeVar, cast

F = TypeVar("F", bound=Callable[..., None])


def extends(parent: Callable[..., None], without: Collection[str] = ()) -> Callable[[F], F]:
    """Give an `__init__(self, source_directory, *, own, **inherited)` its whole, true signature."""

    def decorate(constructor: F) -> F:
        return cast(F, _Extended(constructor, parent, without))

    return decorate


class _Extended:
    """Makes the signature only when it is asked of the class, since `inspect` is slow to load."""

    def __init__(self, constructor: Callable[..., None], parent: Callable[..., None], without: Collection[str]) -> None:
        names = {*_parameter_names(constructor), *(name for name in _parameter_names(parent) if name not in without)}

        @functools.wraps(constructor)
        def checked(self: object, *args: Any, **kwargs: Any) -> None:
            if unknown := [name for name in kwargs if name not in names]:
                raise TypeError(f"{type(self).__name__}() got an unexpected keyword argument {unknown[0]!r}")
            constructor(self, *args, **kwargs)

        vars(checked)["parameter_names"] = names
        self._checked, self._constructor, self._parent = checked, constructor, parent

    def __get__(self, instance: object, owner: type | None = None) -> Callable[..., None]:
        if instance is None or isinstance(instance, type):
            vars(self._checked)["__signature__"] = self._signature()
        return self._checked if instance is None else MethodType(self._checked, instance)

    def _signature(self) -> object:
        import inspect

        own = [p for p in inspect.signature(self._constructor).parameters.values() if p.kind is not p.VAR_KEYWORD]
        wanted = _parameter_names(self._checked) - _parameter_names(self._constructor)
        inherited = [p for p in inspect.signature(self._parent).parameters.values() if p.name in wanted]
        return inspect.Signature([*own, *inherited])


def _parameter_names(function: Callable[..., None]) -> set[str]:
    code = function.__code__
    return set(vars(function).get("parameter_names", code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]))
