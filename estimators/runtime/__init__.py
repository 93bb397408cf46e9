"""What runs inside a job, where this folder answers to the name `estimators`.

It needs only Python 3.6 and the standard library, and its modules import each other relatively.
"""

import sys
from types import ModuleType

# Each name is loaded when it is first used: the rank wrapper and the client start through this file too.
_MODULES = {
    "Dataset": "datasets",
    "EstimatorError": "errors",
    "Model": "models",
    "Run": "run",
    "Workspace": "workspace",
    "_OfflineRun": "run",
}
__all__ = sorted(_MODULES)


class _LazyPackage(ModuleType):
    """Python 3.6 has no `__getattr__` for modules."""

    def __getattr__(self, name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"inside a job, {__name__!r} has no {name!r}. It has: {', '.join(__all__)}")
        return getattr(__import__(_MODULES[name], globals(), None, [name], 1), name)


sys.modules[__name__].__class__ = _LazyPackage
