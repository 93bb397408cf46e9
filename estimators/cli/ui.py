"""`estimators ui`."""

from __future__ import annotations

from typing import Annotated

import typer

from estimators.cli.options import open_workspace
from estimators.cli.output import AsJson, print_json
from estimators.errors import UnsupportedError

PAGE_MODULES = ("jinja2", "starlette", "uplot", "uvicorn")


def ui(
    port: Annotated[int | None, typer.Option(min=0, max=65535, help="By default 8642, or a free one.")] = None,
    as_json: AsJson = False,
) -> None:
    """Serve the workspace to a browser on this machine, until Ctrl-C."""
    from importlib.util import find_spec

    if missing := [name for name in PAGE_MODULES if not find_spec(name)]:
        raise UnsupportedError(f"The page needs {', '.join(missing)}.", "pip install 'train-estimators[ui]'")
    from estimators.ui.server import serve

    workspace = open_workspace()

    def announce(url: str) -> None:
        if as_json:
            print_json({"url": url, "workspace": str(workspace.path)})
        else:
            print(f"The runs of {workspace.path} are at\n\n  {url}\n")
            print("Whoever has this address can start jobs as you. Ctrl-C stops the page, and no run.", flush=True)

    serve(workspace, port, announce)
