"""The errors that a job can meet too. `estimators.errors` adds those that only a client can."""

from typing import Any, Iterable, Optional


class EstimatorError(Exception):
    """A failure that the user can act on: what went wrong, and a hint at what would work."""

    def __init__(self, message: str = "", hint: Optional[str] = None, *_: Any, **sdk_v1: Any) -> None:
        # SDK v1's exceptions are names for these, and programs raise them with its parameters.
        message = message or sdk_v1.get("exception_message") or sdk_v1.get("error_details") or ""
        self.inner_exception = sdk_v1.get("inner_exception")
        super().__init__(message, hint)
        self.message = message
        self.hint = hint

    def __str__(self) -> str:
        return f"{self.message}\nHint: {self.hint}" if self.hint else str(self.message)


class ConfigurationError(EstimatorError):
    """A parameter, file or setting is wrong. Nothing has been written."""


class WorkspaceError(EstimatorError):
    """A run, file or record is missing or unreadable."""


class EstimatorWarning(UserWarning):
    """Something was accepted, but will not do what the caller may expect."""


class LegacyNameWarning(EstimatorWarning, FutureWarning):
    """A name was imported from `azureml`."""


def nearest_hint(word: str, choices: Iterable[str], fallback: Optional[str] = None) -> str:
    """Suggest the closest of the choices, or else give the fallback, even an empty one, or else list them."""
    from difflib import get_close_matches

    known = list(choices)
    close = get_close_matches(word, known, n=1, cutoff=0.7)
    if close:
        return f"Did you mean {close[0]!r}?"
    return f"Use one of: {', '.join(known)}." if fallback is None else fallback
