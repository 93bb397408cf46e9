"""Train a model with one call: `Chainer(source_directory="src", entry_script="train.py").submit()`."""

from importlib import import_module

__version__ = "0.2.1"

# Each name is loaded when it is first used, so that an import costs only what it needs.
_EXPORTS = {
    "config.conda_dependencies": ["CondaDependencies"],
    "config.curated": ["DEFAULT_CPU_IMAGE", "DEFAULT_GPU_IMAGE"],
    "config.data": ["DataReferenceConfiguration"],
    "config.distributed": [
        "Gloo",
        "Mpi",
        "MpiConfiguration",
        "Nccl",
        "ParameterServer",
        "PyTorchConfiguration",
        "TensorflowConfiguration",
    ],
    "config.docker": ["ContainerRegistry", "DockerConfiguration", "DockerSection"],
    "config.environment": ["Environment"],
    "config.python_section": ["PythonSection"],
    "config.run_configuration": ["AmlComputeConfiguration", "HistoryConfiguration", "Resources", "RunConfiguration"],
    "config.targets": ["ComputeTarget", "KubernetesCompute", "LocalCompute", "SlurmCompute", "SshCompute"],
    "data.datasets": ["DatasetConsumptionConfig", "FileDataset", "TabularDataset"],
    "data.datastore": ["Datastore"],
    "data.factories": ["Dataset", "FileDatasetFactory", "TabularDatasetFactory"],
    "data.outputs": ["OutputFileDatasetConfig"],
    "data.references": ["DataPath", "DataReference"],
    "errors": [
        "BuildError",
        "ConfigurationError",
        "EstimatorError",
        "EstimatorWarning",
        "LegacyNameWarning",
        "RunFailedError",
        "TargetError",
        "UnsupportedError",
        "WorkspaceError",
    ],
    "frameworks.base": ["_FrameworkBaseEstimator"],
    "frameworks.chainer": ["Chainer"],
    "frameworks.estimator": ["Estimator"],
    "frameworks.keras": ["Keras"],
    "frameworks.pytorch": ["PyTorch"],
    "frameworks.sklearn": ["SKLearn"],
    "frameworks.tensorflow": ["TensorFlow"],
    "legacy.azureml.aliases": [
        "ActivityFailedException",
        "AuthenticationException",
        "AzureBlobDatastore",
        "AzureCliAuthentication",
        "AzureFileDatastore",
        "AzureMLException",
        "ComputeTargetException",
        "DataPathComputeBinding",
        "EnvironmentDefinition",
        "ExperimentExecutionException",
        "InteractiveLoginAuthentication",
        "MMLBaseEstimator",
        "ModelNotFoundException",
        "MsiAuthentication",
        "ProjectSystemException",
        "RunConfigurationException",
        "RunEnvironmentException",
        "ScriptRun",
        "ServicePrincipalAuthentication",
        "SnapshotException",
        "TrainingException",
        "UserErrorException",
        "WebserviceException",
        "WorkspaceException",
    ],
    "legacy.azureml.compute": ["AmlCompute", "ComputeInstance", "DsvmCompute", "RemoteCompute"],
    "legacy.azureml.tensorboard": ["Tensorboard", "export_to_tensorboard"],
    "legacy.azureml.widgets": ["RunDetails"],
    "runs.run": ["Run"],
    "runs.workspace": ["Experiment", "Workspace"],
    "runtime.columns": ["DataType"],
    "runtime.formats": ["PromoteHeadersBehavior"],
    "runtime.models": ["Model"],
    "runtime.run": ["_OfflineRun"],
    "runtime.sdk_names": ["ResourceConfiguration", "get_run", "set_diagnostics_collection"],
    "runtime.shims.azureml_names": ["VERSION"],
    "script_run_config": ["ScriptRunConfig"],
    "store.keyvault": ["Keyvault"],
    "store.secret_names": ["Secret"],
    "tuning.config": ["HyperDriveConfig", "HyperDriveRunConfig", "PrimaryMetricGoal"],
    "tuning.expressions": [
        "choice",
        "lognormal",
        "loguniform",
        "normal",
        "qlognormal",
        "qloguniform",
        "qnormal",
        "quniform",
        "randint",
        "uniform",
    ],
    "tuning.policies": [
        "BanditPolicy",
        "EarlyTerminationPolicy",
        "MedianStoppingPolicy",
        "NoTerminationPolicy",
        "TruncationSelectionPolicy",
    ],
    "tuning.run": ["HyperDriveRun"],
    "tuning.sampling": [
        "BayesianParameterSampling",
        "GridParameterSampling",
        "HyperParameterSampling",
        "RandomParameterSampling",
    ],
}
_MODULES = {name: module for module, names in _EXPORTS.items() for name in names}
__all__ = sorted(_MODULES)


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return [*__all__, "__version__"]


def load_ipython_extension(shell: object) -> None:
    """`%load_ext estimators` makes `import azureml` work in a notebook."""
    import_module(f"{__name__}.legacy.azureml.activation").load_into(shell)
