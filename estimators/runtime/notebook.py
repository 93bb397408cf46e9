"""Run a notebook's cells in this process, as a driver or as a job's entry script."""

import ast
import builtins
import linecache
import os
import shutil
import subprocess
import sys
import tempfile
import traceback
from importlib.util import find_spec
from types import ModuleType
from typing import Any, Callable, Dict, Iterator, List, Optional, Sequence, Tuple

from .errors import ConfigurationError, EstimatorError
from .installs import guard_installs
from .notebook_cells import Cell, needs_ipython, read_notebook

# Runs a cell. It prints an error as Python would, and returns it.
Runner = Callable[[Cell], Optional[BaseException]]


def _plain_runner() -> Runner:
    main = ModuleType("__main__")
    vars(main).update(__builtins__=builtins, display=print)
    sys.modules["__estimators_caller__"], sys.modules["__main__"] = sys.modules["__main__"], main

    def run(cell: Cell) -> Optional[BaseException]:
        name = f"<cell {cell.number}>"
        linecache.cache[name] = (len(cell.source), None, cell.source.splitlines(True), name)
        try:
            exec(compile(cell.source, name, "exec", dont_inherit=True), vars(main))
        except SystemExit as leaving:
            return leaving
        except Exception as error:
            traceback.print_exception(type(error), error, error.__traceback__ and error.__traceback__.tb_next)
            return error
        return None

    return run


def _run_shell_line(line: str) -> int:
    """With no terminal and no input, so that `more`, or a prompt, cannot wait for a key."""
    streams: Any = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen([shutil.which("bash") or "sh", "-c", line], **streams) as process:
        for output in process.stdout or ():
            print(output.decode(errors="replace"), end="", flush=True)
    return process.returncode


def _ipython_runner(profile: str, on_display: Optional[Callable[[Dict[str, Any]], None]]) -> Runner:
    from IPython.core.interactiveshell import InteractiveShell
    from traitlets.config import Config

    class Shell(InteractiveShell):
        def enable_matplotlib(self, gui: Any = None) -> Any:
            """There is no screen, and no page to draw in."""
            return None, "agg"

        def showtraceback(self, *args: Any, **kwargs: Any) -> None:
            error = sys.exc_info()[1]
            if error is not None and not isinstance(error, SystemExit):
                frames = error.__traceback__ and error.__traceback__.tb_next
                traceback.print_exception(type(error), error, None if isinstance(error, SyntaxError) else frames)

        showsyntaxerror = showindentationerror = showtraceback

        def system(self, cmd: str) -> None:
            self.user_ns["_exit_code"] = _run_shell_line(shell.var_expand(cmd, depth=1))

        def ask_exit(self) -> None:
            raise SystemExit

    config = Config({"HistoryManager": {"enabled": False}, "InteractiveShell": {"colors": "nocolor"}})
    sys.modules["__estimators_caller__"] = sys.modules["__main__"]
    shell: Any = Shell.instance(config=config, ipython_dir=profile)
    guard_installs(shell)
    if on_display:
        publish = shell.display_pub.publish
        shell.display_pub.publish = lambda data, *args, **kwargs: on_display(data) or publish(data, *args, **kwargs)

    def run(cell: Cell) -> Optional[BaseException]:
        result = shell.run_cell(cell.source, store_history=True)
        return result.error_before_exec or result.error_in_exec  # type: ignore[no-any-return]

    return run


def run_cells(
    cells: Sequence[Cell], hint: str, on_display: Optional[Callable[[Dict[str, Any]], None]] = None
) -> Iterator[Tuple[Cell, BaseException]]:
    """Yield each cell that fails, with its error. `hint` says how to get IPython."""
    has_ipython = find_spec("IPython") is not None
    for cell in cells:
        if not has_ipython and needs_ipython(cell.source):
            raise ConfigurationError(f"Cell {cell.number} has magics, and IPython is not installed.", hint)
    os.environ.update(MPLBACKEND="agg", PAGER="cat")
    # `!pip` and `!python` mean this Python's.
    os.environ["PATH"] = os.pathsep.join([os.path.dirname(sys.executable), os.environ.get("PATH", "")])
    with tempfile.TemporaryDirectory() as profile:
        run = _ipython_runner(profile, on_display) if has_ipython else _plain_runner()
        for cell in cells:
            error = run(cell)
            sys.stdout.flush()
            if isinstance(error, (SystemExit, KeyboardInterrupt)):
                raise error
            if error is not None:
                yield cell, error


def with_parameters(cells: Sequence[Cell], arguments: Sequence[str]) -> List[Cell]:
    """After a cell tagged `parameters`, `--batch-size 8` sets `batch_size`, as papermill would."""
    lines = []
    for flag, following in zip(arguments, [*arguments[1:], "--"]):
        name, equals, attached = flag.lstrip("-").partition("=")
        name = name.replace("-", "_")
        if equals:
            value = attached
        elif following.startswith("--"):
            value = "True"
        else:
            value = following
        if flag.startswith("--") and name.isidentifier():
            try:
                ast.literal_eval(value)
            except (ValueError, SyntaxError):
                value = repr(value)
            lines.append(f"{name} = {value}\n")
    result = []
    for cell in cells:
        result.append(cell)
        if "parameters" in cell.tags:
            result.append(Cell(cell.number, "".join(lines)))
    return result


def _log_scraps(data: Dict[str, Any]) -> None:
    """What scrapbook's `glue` and papermill's `record` display becomes metrics."""
    from .run import Run

    for kind, content in data.items():
        values = content if kind.startswith("application/papermill.record") else {}
        if kind.startswith("application/scrapbook.scrap"):
            values = {content["name"]: content["data"]}
        for name, value in values.items():
            (Run.get_context().log_list if isinstance(value, list) else Run.get_context().log)(name, value)


def _install_privately(folder: str) -> None:
    """The job's environment is shared and may be read-only, so `!pip install` gets a folder of its own."""
    os.environ.pop("PYTHONNOUSERSITE", None)
    os.environ.update(PIP_USER="1", PYTHONUSERBASE=folder)
    packages = os.path.join(folder, "lib", "python{}.{}".format(*sys.version_info), "site-packages")
    os.makedirs(packages)
    sys.path.insert(1, packages)


def run_entry_script(path: str) -> None:
    hint = "Install it in the job's environment."
    with tempfile.TemporaryDirectory() as folder:
        if sys.prefix == sys.base_prefix:  # A virtual environment is the user's own, and pip refuses --user there.
            _install_privately(folder)
        try:
            for cell, _ in run_cells(with_parameters(read_notebook(path), sys.argv[1:]), hint, _log_scraps):
                sys.exit(f"Cell {cell.number} of {os.path.basename(path)} failed.")
        except EstimatorError as error:
            sys.exit(str(error))
