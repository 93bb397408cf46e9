# For type checkers and editors. __init__.py loads the same names when they are first used.
from estimators.config.conda_dependencies import CondaDependencies as CondaDependencies
from estimators.config.distributed import Gloo as Gloo
from estimators.config.distributed import Mpi as Mpi
from estimators.config.distributed import MpiConfiguration as MpiConfiguration
from estimators.config.distributed import Nccl as Nccl
from estimators.config.distributed import ParameterServer as ParameterServer
from estimators.config.distributed import PyTorchConfiguration as PyTorchConfiguration
from estimators.config.distributed import TensorflowConfiguration as TensorflowConfiguration
from estimators.config.docker import ContainerRegistry as ContainerRegistry
from estimators.config.docker import DockerConfiguration as DockerConfiguration
from estimators.config.docker import DockerSection as DockerSection
from estimators.config.environment import Environment as Environment
from estimators.config.python_section import PythonSection as PythonSection
from estimators.config.run_configuration import Resources as Resources
from estimators.config.run_configuration import RunConfiguration as RunConfiguration
from estimators.errors import BuildError as BuildError
from estimators.errors import ConfigurationError as ConfigurationError
from estimators.errors import EstimatorError as EstimatorError
from estimators.errors import EstimatorWarning as EstimatorWarning
from estimators.errors import RunFailedError as RunFailedError
from estimators.errors import UnsupportedError as UnsupportedError
from estimators.errors import WorkspaceError as WorkspaceError
from estimators.frameworks.base import _FrameworkBaseEstimator as _FrameworkBaseEstimator
from estimators.frameworks.chainer import Chainer as Chainer
from estimators.frameworks.estimator import Estimator as Estimator
from estimators.frameworks.keras import Keras as Keras
from estimators.frameworks.pytorch import PyTorch as PyTorch
from estimators.frameworks.sklearn import SKLearn as SKLearn
from estimators.frameworks.tensorflow import TensorFlow as TensorFlow
from estimators.runs.run import Run as Run
from estimators.runs.workspace import Experiment as Experiment
from estimators.runs.workspace import Workspace as Workspace
from estimators.script_run_config import ScriptRunConfig as ScriptRunConfig

__version__: str
