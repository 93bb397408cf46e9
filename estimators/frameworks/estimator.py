from __future__ import annotations

import os
from typing import Any

from estimators.frameworks.base import _FrameworkBaseEstimator
from estimators.frameworks.signatures import extends


class Estimator(_FrameworkBaseEstimator):
    """Runs any script: the environment is Python 3.8 and the packages that you name."""

    FRAMEWORK_NAME = "Python"
    DEFAULT_VERSION = "3.8"

    @extends(_FrameworkBaseEstimator.__init__, without=("framework_version", "_enable_optimized_mode"))
    def __init__(self, source_directory: str | os.PathLike[str], **inherited: Any) -> None:
        super().__init__(source_directory, **inherited)
