"""Everything that the library raises or warns about."""

from __future__ import annotations

import os
import sys
import warnings
from collections.abc import Iterable


class EstimatorError(Exception):
    """A failure that the user can act on: what went wrong, and a hint at what would work."""

    def __init__(self, message: str, hint: str | None = None) -> None:
        super().__init__(message, hint)
        self.message = message
        self.hint = hint

    def __str__(self) -> str:
        return f"{self.message}\nHint: {self.hint}" if self.hint else self.message


class ConfigurationError(EstimatorError):
    """A parameter, file or setting is wrong. Nothing has been written."""


class UnsupportedError(ConfigurationError):
    """The configuration is valid, but this release or this machine cannot run it."""


class BuildError(EstimatorError):
    """An environment or an image could not be made."""


class WorkspaceError(EstimatorError):
    """A run, file or record is missing or unreadable."""


class RunFailedError(EstimatorError):
    """The awaited run ended as Failed."""


class EstimatorWarning(UserWarning):
    """Something was accepted, but will not do what the caller may expect."""


class DeprecatedParameterWarning(EstimatorWarning, FutureWarning):
    """A FutureWarning, because Python hides DeprecationWarning outside `__main__`."""


def warn(message: str, category: type[Warning] = EstimatorWarning) -> None:
    """Warn at the user's line, however deep the library is, and past a subclass's `__init__`."""
    package = os.path.dirname(__file__) + os.sep
    frame, level, owner = sys._getframe(), 1, None
    while frame.f_back is not None:
        constructing = frame.f_locals.get("self") if frame.f_code.co_name == "__init__" else None
        if frame.f_code.co_filename.startswith(package):
            owner = constructing
        elif constructing is None or constructing is not owner:
            break
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def nearest_hint(word: str, choices: Iterable[str], fallback: str | None = None) -> str:
    """Suggest the closest of the choices, or else give the fallback, or else list them."""
    from difflib import get_close_matches

    known = list(choices)
    if close := get_close_matches(word, known, n=1, cutoff=0.7):
        return f"Did you mean {close[0]!r}?"
    return fallback or f"Use one of: {', '.join(known)}."
