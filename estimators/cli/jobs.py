"""The commands that start runs, or show what a start would do."""

from __future__ import annotations

import re
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from estimators.cli.options import RunId, apply_cpu, open_workspace
from estimators.cli.output import AsJson, print_json
from estimators.errors import ConfigurationError
from estimators.script_run_config import ScriptRunConfig

if TYPE_CHECKING:
    from estimators.runs.run import Run

Wait = Annotated[bool, typer.Option("--wait", help="Stream the logs, and exit 0 only for Completed.")]
JobFile = Annotated[
    Path, typer.Argument(metavar="FILE", help="A run configuration, an OpenPAI job or a `pai` command.")
]
MoreArguments = Annotated[list[str] | None, typer.Argument(metavar="-- ARGS", help="More arguments for the script.")]
Source = Annotated[Path | None, typer.Option(help="The source directory, in place of the file's.")]
Cpu = Annotated[bool, typer.Option("--cpu", help="Run a job that asks for GPUs on the CPU.")]
Target = Annotated[str | None, typer.Option(metavar="NAME", help="The compute target, in place of the file's.")]
Buckets = Annotated[list[str] | None, typer.Option(metavar="NAME=PATH_OR_URL", help="Where oss://NAME/ is.")]
OnHost = Annotated[bool, typer.Option("--on-host", help="Run with no container, even OpenPAI's commands.")]


def load_config(
    file: Path,
    arguments: list[str] | None,
    source: Path | None,
    cpu: bool,
    target: str | None = None,
    buckets: list[str] | None = None,
    on_host: bool = False,
) -> ScriptRunConfig:
    from estimators.legacy.job_files import bucket_places, load_job_file

    apply_cpu(cpu)
    places = bucket_places(buckets or [])
    return load_job_file(file, source, arguments=arguments or [], target=target, buckets=places, on_host=on_host)


def submit(
    file: JobFile,
    arguments: MoreArguments = None,
    wait: Wait = False,
    experiment: Annotated[str | None, typer.Option(help="By default, the job's or the source's name.")] = None,
    tag: Annotated[list[str] | None, typer.Option(metavar="NAME=VALUE", help="Tag the run.")] = None,
    source: Source = None,
    cpu: Cpu = False,
    target: Target = None,
    bucket: Buckets = None,
    on_host: OnHost = False,
    interactive: Annotated[bool, typer.Option("--interactive", "-i", help="Run one rank on this terminal.")] = False,
    as_json: AsJson = False,
) -> None:
    """Start a run, which goes on after this command ends."""
    if bad := [text for text in tag or [] if "=" not in text[1:]]:
        raise ConfigurationError(f"--tag cannot be {bad[0]!r}.", "Write NAME=VALUE.")
    tags = dict(text.split("=", 1) for text in tag or [])
    config = load_config(file, arguments, source, cpu, target, bucket, on_host)
    if interactive:
        if as_json:
            raise ConfigurationError("--json cannot go with --interactive: the output is the script's.", "Drop one.")
        _submit_attached(config, experiment, tags)
    else:
        _report(config.submit(experiment, tags=tags), wait, as_json)


def _submit_attached(config: ScriptRunConfig, name: str | None, tags: dict[str, str]) -> None:
    from estimators.runs.attached import submit_attached
    from estimators.runs.run import Run

    experiment, submission, settings = config._submission(name, tags=tags)
    run = Run.started(experiment, *submit_attached(submission, experiment.workspace.store, settings))
    details = run.wait_for_completion(raise_on_error=False)
    # The terminal has just shown the lines that the message quotes.
    cause = re.sub(
        r"(?s) The last lines of console/rank-0.*?(?=\nHint: |$)", "", details.get("error", {}).get("message", "")
    )
    print(f"Run {run.id} {details['status']}. {cause}".rstrip(), file=sys.stderr)
    if details["status"] != "Completed":
        raise typer.Exit(1)


def rerun(run_id: RunId, wait: Wait = False, as_json: AsJson = False) -> None:
    """Submit a run's own snapshot, lock and arguments again."""
    from estimators.legacy import job_files

    _report(job_files.rerun(open_workspace().get_run(run_id)), wait, as_json)


def _report(run: Run, wait: bool, as_json: bool) -> None:
    if wait:
        with redirect_stdout(sys.stderr if as_json else sys.stdout):
            run.wait_for_completion(show_output=True, raise_on_error=False)
    details = run.get_details()
    if as_json:
        error = {"error": details["error"]} if "error" in details else {}
        print_json({"id": run.id, "status": details["status"], **error})
    elif not wait:
        print(run.id)
        print(f"Follow it with: estimators logs -f {run.id}", file=sys.stderr)
    if wait and details["status"] != "Completed":
        raise typer.Exit(1)


def plan(
    file: JobFile,
    arguments: MoreArguments = None,
    source: Source = None,
    cpu: Cpu = False,
    target: Target = None,
    bucket: Buckets = None,
    on_host: OnHost = False,
    as_json: AsJson = False,
) -> None:
    """Check a job and show what `submit` would do, with no Docker, network or write."""
    result = load_config(file, arguments, source, cpu, target, bucket, on_host).plan()
    if as_json:
        print_json(result.to_dict())
    else:
        print(result)
