"""What runs inside a job, where this folder answers to the name `estimators`.

It needs only Python 3.6 and the standard library, and its modules import each other relatively.
"""

from .run import Run

__all__ = ["Run"]
