from estimators.frameworks.base import _FrameworkBaseEstimator


class PyTorch(_FrameworkBaseEstimator):
    """Trains with PyTorch; on several ranks, with torch.distributed or Horovod."""

    FRAMEWORK_NAME = "PyTorch"
    DEFAULT_VERSION = "1.4"
