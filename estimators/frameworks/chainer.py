from estimators.frameworks.base import _FrameworkBaseEstimator


class Chainer(_FrameworkBaseEstimator):
    """Trains with Chainer; on several ranks, with ChainerMN over mpi4py."""

    FRAMEWORK_NAME = "Chainer"
    DEFAULT_VERSION = "5.1.0"
