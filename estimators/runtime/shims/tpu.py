"""tpu="emulate": stand-ins for TensorFlow's TPU classes, put in place as their modules load.

The real resolver is replaced where it is defined, so no import path leads to it: it would ask a cloud's
metadata server for any name that it does not know.
"""

import functools
import os
import sys
from importlib import import_module
from typing import Any, Dict, Optional

from .tensorflow_hooks import after_tensorflow_imports
from .tpu_rules import CORES, say_no_tpu


def address() -> str:
    return "grpc://" + os.environ.get("COLAB_TPU_ADDR", "")


class TPUClusterResolver:
    """Whatever name it is given, it resolves to the emulated TPU."""

    environment = ""
    rpc_layer = "grpc"
    task_id = 0

    def __init__(
        self, tpu: Any = None, zone: Any = None, project: Any = None, job_name: str = "worker", *_: Any, **__: Any
    ) -> None:
        self.task_type = job_name

    @staticmethod
    def connect(tpu: Any = None, zone: Any = None, project: Any = None) -> "TPUClusterResolver":
        return TPUClusterResolver(tpu, zone, project)

    def master(self, task_type: Any = None, task_id: Any = None, rpc_layer: Any = None) -> str:
        return address()

    def get_master(self) -> str:
        return address()

    def get_job_name(self) -> str:
        return self.task_type

    def cluster_spec(self) -> Any:
        return import_module("tensorflow").train.ClusterSpec({self.task_type: [address()[len("grpc://") :]]})

    def num_accelerators(self, *_: Any, **__: Any) -> Dict[str, int]:
        return {"TPU": CORES}


def _nothing_to_do(*_: Any, **__: Any) -> None:
    pass


def _skip(module: Any, *functions: str) -> None:
    for name in functions:
        if hasattr(module, name):
            setattr(module, name, _nothing_to_do)


def _skip_initialization(module: Any) -> None:
    _skip(module, "initialize_tpu_system", "shutdown_tpu_system")


def _replace_resolver(module: Any) -> None:
    module.TPUClusterResolver = TPUClusterResolver
    _skip_initialization(module)


def _replace_keras_support(module: Any) -> None:
    from .tpu_keras import TPUDistributionStrategy, keras_to_tpu_model

    module.TPUDistributionStrategy, module.tpu_model = TPUDistributionStrategy, keras_to_tpu_model


def _replace_strategies(module: Any) -> None:
    """In place, and with a result of another class, so that Keras takes none of its TPU-only paths."""

    def emulated(cls: type, *_: Any, **__: Any) -> Any:
        from .tpu_strategy import emulated_strategy

        return emulated_strategy()

    for name in ("TPUStrategy", "TPUStrategyV1", "TPUStrategyV2"):
        if isinstance(getattr(module, name, None), type):
            getattr(module, name).__new__ = staticmethod(emulated)
    _skip_initialization(module)


def _skip_connection(module: Any) -> None:
    _skip(module, "connect_to_cluster", "connect_to_remote_host")


def _keep_sessions_here(module: Any) -> None:
    """`tf.Session(TPU_ADDRESS)` would wait for ever for an address where nothing listens."""
    if not hasattr(module, "BaseSession"):
        return
    original = module.BaseSession.__init__

    @functools.wraps(original)
    def here(self: Any, target: Optional[str] = "", *arguments: Any, **options: Any) -> None:
        if target in (address(), address().encode()):
            say_no_tpu("the session runs on this machine")
            target = ""
        original(self, target, *arguments, **options)

    module.BaseSession.__init__ = here


def _split_the_cpu(module: Any) -> None:
    """Only possible before TensorFlow's first operation."""
    tf = sys.modules["tensorflow"]
    if module.__name__ == "tensorflow" and not tf.__version__.startswith("1."):
        devices = tf.config.experimental
        parts = [devices.VirtualDeviceConfiguration() for _ in range(CORES)]
        devices.set_virtual_device_configuration(devices.list_physical_devices("CPU")[0], parts)


def install() -> None:
    after_tensorflow_imports(
        {
            "tensorflow": _split_the_cpu,
            "tpu_cluster_resolver": _replace_resolver,
            "keras_support": _replace_keras_support,
            "tpu_strategy": _replace_strategies,
            "tpu_strategy_util": _skip_initialization,
            "remote": _skip_connection,
            "session": _keep_sessions_here,
        }
    )
