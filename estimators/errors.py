"""Everything that the library raises or warns about."""

from __future__ import annotations

import os
import sys
import warnings

from estimators.runtime.errors import ConfigurationError as ConfigurationError
from estimators.runtime.errors import EstimatorError as EstimatorError
from estimators.runtime.errors import EstimatorWarning as EstimatorWarning
from estimators.runtime.errors import LegacyNameWarning as LegacyNameWarning
from estimators.runtime.errors import WorkspaceError as WorkspaceError
from estimators.runtime.errors import nearest_hint as nearest_hint


class UnsupportedError(ConfigurationError):
    """The configuration is valid, but this release or this machine cannot run it."""


class BuildError(EstimatorError):
    """An environment or an image could not be made."""


class TargetError(EstimatorError):
    """A compute target cannot be reached, or refuses what it was asked."""


class RunFailedError(EstimatorError):
    """The awaited run ended as Failed."""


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


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"
