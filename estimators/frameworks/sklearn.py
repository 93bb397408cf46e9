from __future__ import annotations

import os
from typing import Any

from estimators.frameworks.base import _FrameworkBaseEstimator
from estimators.frameworks.signatures import extends

ONE_CPU_PROCESS = (
    "node_count",
    "process_count_per_node",
    "distributed_backend",
    "distributed_training",
    "use_gpu",
    "custom_docker_base_image",
    "source_directory_data_store",
)


class SKLearn(_FrameworkBaseEstimator):
    """Trains with scikit-learn, in one process on the CPU."""

    FRAMEWORK_NAME = "SKLearn"
    DEFAULT_VERSION = "0.20.3"

    @extends(_FrameworkBaseEstimator.__init__, without=ONE_CPU_PROCESS)
    def __init__(self, source_directory: str | os.PathLike[str], **inherited: Any) -> None:
        super().__init__(source_directory, **inherited)
