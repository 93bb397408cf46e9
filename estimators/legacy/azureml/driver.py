"""Run a script or a notebook in this process, under the shim."""

from __future__ import annotations

import os
import re
import sys
import traceback
from collections.abc import Callable, Sequence
from importlib.machinery import SourceFileLoader
from importlib.util import decode_source
from pathlib import Path
from types import ModuleType

from estimators.build.script_report import PACKAGE_OF
from estimators.errors import ConfigurationError, EstimatorError, warn
from estimators.legacy.azureml.activation import activate
from estimators.runs.known_causes import hint_for
from estimators.runtime.notebook import run_cells, with_parameters
from estimators.runtime.notebook_cells import Cell, needs_ipython, read_notebook, script_cells

IPYTHON_HINT = "Run `pip install 'train-estimators[notebook]'`."


def run_driver(path: Path, arguments: Sequence[str], skipped: str | None = None, keep_going: bool = False) -> int:
    """Return the exit status. A notebook runs in its own folder, as in Jupyter, and a script in the current one."""
    is_skipped, is_notebook = _parse_cells(skipped), path.suffix.lower() == ".ipynb"
    if is_notebook:
        cells: list[Cell] | None = with_parameters(read_notebook(str(path)), arguments)
    else:
        cells = script_cells(decode_source(path.read_bytes())) if needs_ipython(path.read_bytes()) else None
    if cells is None and (skipped or keep_going):
        raise ConfigurationError(f"{path} has no cells.", "Leave out --skip-cells and --keep-going.")
    activate()
    sys.argv = [str(path), *arguments]
    sys.path.insert(0, str(path.resolve().parent))
    if is_notebook:
        _change_folder(path.absolute().parent)
    try:
        if cells is None:
            return _run_script(path)
        if not is_notebook:
            cells.insert(0, Cell(-1, f"__file__ = {str(path.absolute())!r}"))
        return _run_notebook(path, [cell for cell in cells if not is_skipped(cell.number)], keep_going)
    except SystemExit as leaving:
        if leaving.code is None or isinstance(leaving.code, int):
            return leaving.code or 0
        print(leaving.code, file=sys.stderr)
        return 1


def _change_folder(folder: Path) -> None:
    """Settings that are relative paths keep their meaning."""
    for key in ("HOME", "CACHE", "SETTINGS", "SECRETS", "QUEUE"):
        if value := os.environ.get(f"ESTIMATORS_{key}"):
            os.environ[f"ESTIMATORS_{key}"] = os.path.abspath(os.path.expanduser(value))
    os.chdir(folder)


def _run_script(path: Path) -> int:
    """As `python FILE` would. The module stays `__main__`, for threads and exit handlers that outlast it."""
    file, main = str(path.absolute()), ModuleType("__main__")
    vars(main).update(__file__=file, __cached__=None, __loader__=SourceFileLoader("__main__", file))
    sys.modules["__estimators_caller__"], sys.modules["__main__"] = sys.modules["__main__"], main
    try:
        exec(compile(path.read_bytes(), file, "exec", dont_inherit=True), vars(main))
    except Exception as error:
        traceback.print_exception(type(error), error, error.__traceback__ and error.__traceback__.tb_next)
        _advise(error)
        return 1
    return 0


def _run_notebook(path: Path, cells: Sequence[Cell], keep_going: bool) -> int:
    failed = []
    for cell, error in run_cells(cells, IPYTHON_HINT):
        _advise(error)
        failed.append(str(cell.number))
        print(f"Cell {cell.number} of {path.name} failed.", file=sys.stderr)
        if not keep_going:
            print(f"`--skip-cells {cell.number}` leaves it out, and `--keep-going` runs the rest.", file=sys.stderr)
            return 1
    if failed:
        print(f"The cells that failed: {', '.join(failed)}.", file=sys.stderr)
    return int(bool(failed))


def _advise(error: BaseException) -> None:
    hint = None if isinstance(error, EstimatorError) else hint_for(f"{type(error).__name__}: {error}")
    if hint and isinstance(error, ModuleNotFoundError) and hint.startswith("Add the package"):
        package = PACKAGE_OF.get(str(error.name), error.name)
        hint = f"The driver runs in {sys.executable}. Install what it imports there: `pip install {package}`."
    if hint:
        print(f"Hint: {hint}", file=sys.stderr)


def _parse_cells(text: str | None) -> Callable[[int], bool]:
    ranges = []
    for part in text.split(",") if text else ():
        found = re.fullmatch(r"(\d+)(-(\d*))?", part.strip())
        if not found:
            raise ConfigurationError(
                f"--skip-cells cannot be {text!r}.", "Give numbers and ranges, such as 5,20-22,45-."
            )
        first, dash, last = found.groups()
        end = int(last or sys.maxsize) if dash else int(first)
        if end < int(first):
            warn(f"--skip-cells {found[0]} runs backwards, and skips nothing. Write {last}-{first}.")
        ranges.append(range(int(first), end + 1))
    return lambda number: any(number in each for each in ranges)
