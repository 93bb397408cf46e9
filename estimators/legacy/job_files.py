"""Read a job file of any dialect. Its content says which, whatever its name."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from estimators.errors import ConfigurationError
from estimators.script_run_config import ScriptRunConfig
from estimators.store.text_files import find_path, read_text

if TYPE_CHECKING:
    from estimators.runs.run import Run

PathLike = str | os.PathLike[str]
RUN_CONFIGURATION, OPENPAI, ALIBABA = "a run configuration", "an OpenPAI job", "an Alibaba PAI command"
DETERMINED = "a Determined experiment"
LEADING_COMMENTS = re.compile(r"(?:\s+|(?:#|//|--).*|/\*[\s\S]*?\*/)*")
ALIBABA_START = re.compile(r"(?i)(pai|use|set|\S*odpscmd)\s+(?!:)")
KEYS = {OPENPAI: {"protocolVersion", "taskRoles", "jobName"}, DETERMINED: {"searcher", "hyperparameters"}}


class Options(NamedTuple):
    """What the command line adds to a file. `base` is where the file's relative paths start."""

    base: Path
    source: Path | None
    arguments: Sequence[str]
    buckets: Mapping[str, str]
    on_host: bool


def dialect_of(text: str) -> str:
    body = LEADING_COMMENTS.sub("", text, count=1)
    if ALIBABA_START.match(body):
        return ALIBABA
    # Only a key of the top level counts: a run configuration may have a variable called jobName.
    keys = _outer_keys(body) if body.startswith("{") else re.findall(r"""(?m)^["']?(\w+)["']?\s*:""", body)
    found = set(keys)
    return next((dialect for dialect, own in KEYS.items() if own & found), RUN_CONFIGURATION)


def _outer_keys(text: str) -> Iterator[str]:
    """Of JSON that may be malformed, so that the right reader gets to say what is wrong with it."""
    depth, last = 0, ""
    for token in re.findall(r'"(?:[^"\\\n]|\\.)*"|//.*|/\*[\s\S]*?\*/|\w+|\S', text):
        depth += (token in "{[") - (token in "]}")
        if depth == 1 and token == ":":
            yield last.strip('"')
        last = token


def bucket_places(texts: Sequence[str]) -> dict[str, str]:
    if not all(re.match(r"[\w-]+=.", text) for text in texts):
        raise ConfigurationError("--bucket needs a name and a place.", "Write NAME=PATH_OR_URL, for oss://NAME/.")
    return dict(text.split("=", 1) for text in texts)


def load_job_file(
    path: PathLike,
    source_directory: PathLike | None = None,
    *,
    base: PathLike | None = None,
    arguments: Sequence[str] = (),
    target: str | None = None,
    buckets: Mapping[str, str] | None = None,
    on_host: bool = False,
) -> ScriptRunConfig:
    """`base` stands for the file's folder, for a file that is not beside what it names."""
    file = Path(os.path.abspath(os.path.expanduser(path)))
    dialect = dialect_of(read_text(file, "job file")) if file.is_file() else RUN_CONFIGURATION
    source = None if source_directory is None else find_path(os.fspath(source_directory), Path.cwd())
    options = Options(Path(os.path.abspath(base or file.parent)), source, arguments, buckets or {}, on_host)
    if buckets and dialect != ALIBABA:
        raise ConfigurationError(f"--bucket is for {ALIBABA}, and {file} is {dialect}.", "Leave it out.")
    config: ScriptRunConfig
    if dialect == OPENPAI:
        from estimators.legacy.openpai.translation import OpenPaiJob

        config = OpenPaiJob(file, options)
    elif dialect == ALIBABA:
        from estimators.legacy.alibaba.translation import AlibabaJob

        config = AlibabaJob(file, options)
    elif dialect == DETERMINED:
        from estimators.legacy.determined.files import refuse_experiment_file

        refuse_experiment_file(file)
    else:
        config = _run_configuration(file, options)
    if target is not None:
        config.run_config.target = target
    return config


def _run_configuration(file: Path, options: Options) -> ScriptRunConfig:
    source = options.source
    if source is None and options.base != file.parent:
        from estimators.store.keys import fold
        from estimators.store.yaml_files import read_mapping

        document = read_mapping(file, "run configuration")
        written = next((value for key, value in document.items() if fold(key) == "sourcedirectory"), None)
        source = find_path(str(written or "."), options.base)
    config = ScriptRunConfig.load(file, source)
    if options.arguments:
        config.arguments = [*config.arguments, *options.arguments]
    if options.on_host:
        config.run_config.docker.use_docker = config.run_config.environment.docker.enabled = False
    return config


def rerun(run: Run) -> Run:
    """As `run.rerun()`. No record holds the secrets that a job file spelt out, so they are read from it again."""
    from estimators.runs.record import read_job, read_run
    from estimators.runs.submission import submission_of, submit
    from estimators.runtime.records import RunFolder
    from estimators.store.settings import load_settings

    folder, store = RunFolder(str(run.path)), run.experiment.workspace.store
    file = Path(read_run(folder).get("job_file", ""))
    if not file.is_file() or not read_job(folder).secrets:
        return run.rerun()
    from estimators.legacy.openpai.reading import read_job_file

    submission = submission_of(folder)._replace(secret_values=read_job_file(file).secrets)
    return run.started(run.experiment, *submit(submission, store, load_settings(store.path)))
