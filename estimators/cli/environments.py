"""The commands about the catalogue, environments and images."""

from __future__ import annotations

import shlex
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from estimators.cli.options import open_workspace
from estimators.cli.output import AsJson, print_json, print_table
from estimators.config.catalogue import list_entries, load_entry
from estimators.errors import ConfigurationError, nearest_hint
from estimators.store import kinds
from estimators.store.settings import load_settings
from estimators.store.system import PLATFORMS, host_platform

if TYPE_CHECKING:
    from estimators.build.lock import Lock
    from estimators.planning.specification import Specification

WHAT_HELP = "A catalogue entry, a run configuration, a conda or requirements file, or a registered environment."
What = Annotated[str, typer.Argument(metavar="WHAT", help=WHAT_HELP)]
Gpu = Annotated[bool, typer.Option("--gpu", help="Take the entry's GPU builds.")]
Platform = Annotated[str | None, typer.Option(help=f"One of {', '.join(PLATFORMS)}.")]

app = typer.Typer(help="Work with environments and images.", no_args_is_help=True)


def versions(
    framework: Annotated[str | None, typer.Argument(metavar="FRAMEWORK", help="Only this framework's.")] = None,
    as_json: AsJson = False,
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


@app.command()
def lock(
    what: What,
    platform: Platform = None,
    gpu: Gpu = False,
    refresh: Annotated[bool, typer.Option("--refresh", help="Solve again, for later submissions too.")] = False,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Also write the lock to this file.")] = None,
    as_json: AsJson = False,
) -> None:
    """Solve an environment and list its packages."""
    _, found = _locked(what, gpu, platform or host_platform(), refresh)
    if output:
        found.save(output)
    if as_json:
        print_json({"key": found.key, **found.to_dict()})
        return
    rows = [(file.name, file.version, file.channel) for file in found.conda]
    rows += [(package.name, package.version, package.source or "pip") for package in found.pip]
    print_table([("PACKAGE", "VERSION", "FROM"), *sorted(rows)])
    print(f"Lock {found.key}, for {found.platform}")


@app.command()
def build(
    what: What,
    name: Annotated[
        str | None, typer.Argument(metavar="NAME", help="A name for the image, such as host:5000/team/env:1.")
    ] = None,
    image: Annotated[bool, typer.Option("--image", help="Bake it into an image.")] = False,
    push: Annotated[bool, typer.Option("--push", help="Bake it, and push the image under NAME.")] = False,
    gpu: Gpu = False,
    as_json: AsJson = False,
) -> None:
    """Build an environment ahead of a job, in the cache or as an image."""
    from estimators.build import bake, engine, registry
    from estimators.build.prefix import ensure_prefix
    from estimators.config.docker import IMAGE

    if push and not name:
        raise ConfigurationError("--push needs a name for the image.", f"Add one: {what} --push HOST/TEAM/NAME:TAG")
    name, settings = IMAGE.or_none().check(name, "The image's name"), load_settings()
    (packages, container, variables), found = _locked(what, gpu, host_platform())
    with redirect_stdout(sys.stderr):
        baked = bake.bake(found, packages, container, variables, settings) if image or name else None
        prefix = ensure_prefix(found, settings, packages)
        if baked and name:
            engine.tag(baked, name)
            if push:
                login = container.login
                registry.push(name, login if login and registry.is_login_for(login, name) else None)
    result = {"lock": found.key, "prefix": str(prefix.path), "image": baked and (name or baked.name), "pushed": push}
    if as_json:
        print_json(result)
    else:
        print(result["image"] or result["prefix"])


@app.command()
def export(
    what: What,
    folder: Annotated[Path, typer.Argument(metavar="FOLDER", help="Where to write.")] = Path("exported"),
    platform: Platform = None,
    gpu: Gpu = False,
    force: Annotated[bool, typer.Option("--force", help="Replace the files of an earlier export.")] = False,
    as_json: AsJson = False,
) -> None:
    """Write a Dockerfile and an environment.yml that work without this tool."""
    from estimators.build.export import Export

    # Docker on macOS runs Linux, on the same processor.
    platform = platform or {"osx-64": "linux-64", "osx-arm64": "linux-aarch64"}.get(host_platform(), host_platform())
    (packages, container, variables), found = _locked(what, gpu, platform)
    with redirect_stdout(sys.stderr):
        names = Export(found, packages, variables, load_settings()).write(folder.absolute(), container, force)
    if as_json:
        print_json({"lock": found.key, "platform": found.platform, "folder": str(folder.absolute()), "files": names})
    else:
        print("\n".join(str(folder / name) for name in names))


@app.command("list")
def list_environments(
    what: Annotated[str | None, typer.Argument(metavar="WHAT", help=f"Only this one's. {WHAT_HELP}")] = None,
    gpu: Gpu = False,
    as_json: AsJson = False,
) -> None:
    """List the built environments, the baked images and the registered environments."""
    from estimators.planning.inventory import inventory

    rows = inventory(open_workspace(), load_settings(), _specification(what, gpu).packages if what else None)
    if as_json:
        print_json([row._asdict() for row in rows])
    elif rows:
        print_table([("KIND", "NAME", "ENTRY", "PYTHON", "LOCK"), *([cell or "-" for cell in row] for row in rows)])
    elif what:
        command = shlex.join(["estimators", "env", "build", what, *(["--gpu"] if gpu else [])])
        print(f"Nothing is built for {what}. `{command}` builds it.")
    else:
        print("Nothing is built yet. `estimators env build ENTRY` builds an environment.")


def _specification(what: str, gpu: bool) -> Specification:
    from estimators.planning.specification import find_specification

    return find_specification(what, gpu, open_workspace(), load_settings())


def _locked(what: str, gpu: bool, platform: str, refresh: bool = False) -> tuple[Specification, Lock]:
    """Progress goes to standard error, so that the result can be piped."""
    from estimators.build.locking import lock_for

    platform, specification = kinds.one_of(*PLATFORMS).check(platform, "--platform"), _specification(what, gpu)
    with redirect_stdout(sys.stderr):
        return specification, lock_for(specification.packages, platform, load_settings(), refresh)
