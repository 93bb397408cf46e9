"""`python boot.py SCRIPT ARGS` runs a script as `python SCRIPT ARGS` would, with two additions.

A rank that fails leaves without MPI_Finalize, where it would wait for ever for the others. And the
size of the MPI world that the script really had is recorded.

This file imports nothing from its package, so that the script starts with a clean `sys.modules`.
"""

import sys

if __name__ == "__main__" and not getattr(sys.flags, "safe_path", False):
    del sys.path[0]

# Loaded before the script's folder is on the path, where a file could shadow them.
import _thread
import atexit
import gc
import io
import os
import time
from importlib.machinery import PathFinder, SourceFileLoader
from types import ModuleType

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

EXIT_HANDLER_SECONDS = 5
HOROVOD_MODULES = ("horovod.tensorflow", "horovod.torch", "horovod.mxnet")


def run_script(script: str) -> None:
    path = os.path.abspath(script) if sys.version_info >= (3, 9) else script
    main = ModuleType("__main__")
    loader = SourceFileLoader("__main__", path)
    vars(main).update(__file__=path, __cached__=None, __loader__=loader, __builtins__=sys.modules["builtins"])
    sys.modules["__estimators_boot__"], sys.modules["__main__"] = sys.modules["__main__"], main
    runtime = os.path.dirname(os.path.dirname(__file__))
    # PYTHONPATH has the runtime too, for child processes, but cannot hold a path with a colon.
    if runtime not in sys.path:
        sys.path.insert(0, runtime)
    sys.path.insert(0, os.path.dirname(os.path.realpath(script)))
    if script.endswith(".ipynb"):
        __import__("estimators.notebook").notebook.run_entry_script(path)
    else:
        exec(compile(loader.get_data(path), path, "exec", dont_inherit=True), vars(main))


def run_module(name: str) -> None:
    import runpy

    sys.path.insert(0, os.getcwd())
    runpy.run_module(name, run_name="__main__", alter_sys=True)


def report(error: BaseException) -> int:
    """Print what Python would print for this way of ending, and return its exit code."""
    if isinstance(error, SystemExit):
        if error.code is None or isinstance(error.code, int):
            return error.code or 0
        print(error.code, file=sys.stderr)
        return 1
    traceback = error.__traceback__
    while traceback is not None and traceback.tb_frame.f_globals is globals():
        traceback = traceback.tb_next
    sys.excepthook(type(error), error.with_traceback(traceback), traceback)
    return 1


def world_size() -> int:
    """The size of the script's MPI world, or 0 where it has none or has closed it."""
    mpi = sys.modules.get("mpi4py.MPI")
    if mpi is not None and mpi.Is_initialized() and not mpi.Is_finalized():
        return int(mpi.COMM_WORLD.Get_size())
    for name in HOROVOD_MODULES:
        try:
            return int(sys.modules[name].size())
        except (KeyError, AttributeError, ValueError):
            continue
    return 0


def leave_without_finalize(code: int) -> None:
    def flush_and_exit(delay: float = 0) -> None:
        time.sleep(delay)
        for item in gc.get_objects():
            if issubclass(type(item), io.IOBase):
                try:
                    item.flush()
                except Exception:
                    continue
        os._exit(code)

    # An exit handler, such as Horovod's, may itself wait for the other ranks.
    _thread.start_new_thread(flush_and_exit, (EXIT_HANDLER_SECONDS,))
    atexit._run_exitfuncs()
    flush_and_exit()


def record_world(path: str) -> None:
    size = world_size()
    if size:
        with open(path, "w") as file:
            file.write(str(size))


class FinalizeWatcher:
    """An import hook. A script that calls MPI.Finalize itself has no world left to ask when it ends."""

    def __init__(self, world_record: str) -> None:
        self._world_record = world_record

    def find_spec(self, name: str, path: "Any", target: object = None) -> "Any":
        spec: Any = PathFinder.find_spec(name, path) if name == "mpi4py.MPI" else None
        if spec is not None:
            load = spec.loader.exec_module
            spec.loader.exec_module = lambda module: self._watch(module, load)
        return spec

    def _watch(self, module: "Any", load: "Any") -> None:
        load(module)
        finalize = module.Finalize

        def record_and_finalize() -> None:
            record_world(self._world_record)
            finalize()

        module.Finalize = record_and_finalize


def main() -> int:
    world_record, stop_request = os.environ.pop("_ESTIMATORS_WORLD"), os.environ.pop("_ESTIMATORS_STOP")
    pid = os.getpid()
    if os.environ["ESTIMATORS_WORLD_SIZE"] != "1":
        sys.meta_path.insert(sys.meta_path.index(PathFinder), FinalizeWatcher(world_record))
    del sys.argv[0]
    code = 0
    try:
        run_module(sys.argv.pop(1)) if sys.argv[0] == "-m" else run_script(sys.argv[0])
    except BaseException as error:
        code = report(error)
    if not code and os.getpid() == pid:
        record_world(world_record)
    if world_size() > 1 and (code or os.path.exists(stop_request)):
        leave_without_finalize(code)
    return code


if __name__ == "__main__":
    sys.exit(main())
