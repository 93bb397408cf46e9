"""The commands about the catalogue, environments and images."""

from __future__ import annotations

from typing import Annotated, Any

import typer

from estimators.cli.output import AsJson, print_json, print_table
from estimators.config.catalogue import list_entries, load_entry
from estimators.errors import ConfigurationError, nearest_hint
from estimators.store.settings import load_settings

app = typer.Typer(help="Work with environments and images.", no_args_is_help=True)


def versions(
    framework: Annotated[str | None, typer.Argument(help="Only this framework's.")] = None, as_json: AsJson = False
) -> None:
    """List the catalogue: each framework's versions, and how each can be distributed."""
    import estimators

    classes = (estimators.Chainer, estimators.TensorFlow, estimators.Keras, estimators.PyTorch, estimators.SKLearn)
    by_name = {cls.FRAMEWORK_NAME.lower(): cls for cls in (*classes, estimators.Estimator)}
    if framework and framework.lower() not in by_name:
        raise ConfigurationError(f"There is no framework {framework!r}.", nearest_hint(framework.lower(), by_name))
    rows: list[dict[str, Any]] = []
    for entry in map(load_entry, list_entries()):
        name = entry.family.partition("-")[0]
        if name == (framework or name).lower():
            python = next(text for text in entry.conda if text.startswith("python="))
            rows.append(
                {
                    "entry": entry.name,
                    "framework": by_name[name].__name__,
                    "version": entry.version,
                    "default": entry.version == by_name[name].DEFAULT_VERSION,
                    "python": python.partition("=")[2],
                    "launchers": list(entry.launchers),
                    "horovod": entry.horovod and entry.horovod.version,
                    "cuda": entry.gpu.cuda,
                }
            )
    if as_json:
        print_json(rows)
        return
    cells = [
        (
            r["entry"],
            r["framework"],
            f"{r['version']}{' (default)' if r['default'] else ''}",
            r["python"],
            r["horovod"] or "-",
            r["cuda"] or "-",
            ", ".join(r["launchers"]) or "-",
        )
        for r in rows
    ]
    print_table([("ENTRY", "CLASS", "VERSION", "PYTHON", "HOROVOD", "CUDA", "LAUNCHERS"), *cells])


@app.command()
def bootstrap(force: Annotated[bool, typer.Option("--force", help="Make it again if it exists.")] = False) -> None:
    """Make the base image from Debian's packages with mmdebstrap. It pulls nothing."""
    from estimators.build import base_image, engine

    name = load_settings().base_image
    if not engine.find_image(name) or force:
        base_image.bootstrap(name)
    print(f"The base image {name} is ready.")
