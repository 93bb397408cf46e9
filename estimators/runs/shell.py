"""`estimators shell`: a job's environment, with the user's command in place of its own.

A shell has a run's folder, hidden and removed at the end, but no supervisor: nothing of it is kept or sent back.
"""

from __future__ import annotations

import os
import shlex
import sys
import time
from collections.abc import Sequence
from contextlib import ExitStack, redirect_stdout
from pathlib import Path

from estimators.compute import open_target
from estimators.compute.target import FROM_CLIENT, Request
from estimators.errors import ConfigurationError, WorkspaceError, warn
from estimators.job import Job, Place
from estimators.runs.one_rank import one_rank_here, tell
from estimators.runs.preparation import prepare_run
from estimators.runs.queue import Ticket
from estimators.runs.record import RUNNING, SHELL_PREFIX, read_run
from estimators.runs.snapshot import remove_tree
from estimators.runs.submission import Submission, create_run, submission_of
from estimators.runs.terminal import Terminal, ending_cleanly
from estimators.runs.verdict import Exits
from estimators.runtime.records import RunFolder
from estimators.store.folders import Store
from estimators.store.secrets import remove_private_folder
from estimators.store.settings import Settings, load_settings

# What the rank runs if the client's socket is not among its files.
NO_TERMINAL = "echo 'The terminal cannot reach the job.' >&2; exit 1"


def shell_in_run(folder: RunFolder, store: Store, command: Sequence[str], live: Path | bool) -> int:
    """`live` is a folder to use in place of the snapshot, or True for the run's own source directory."""
    record = read_run(folder)
    if record["driver"] != "job":
        hint = "Name a submitted run, such as one of a sweep's trials."
        raise WorkspaceError(f"Run {folder.id} has no environment of its own.", hint)
    submission = submission_of(folder)
    os.environ.update({k: v for k, v in record["client_variables"].items() if k.startswith(FROM_CLIENT)})
    job, cards = submission.job, None
    if job.is_local and record["status"] == RUNNING and (cards := record["ran_in"].get("gpus")):
        os.environ.update(cards)
    if outputs := next(filter(os.path.isdir, (folder.file("outputs"), os.path.join(folder.work, "outputs"))), None):
        submission = submission._replace(job=job._replace(inputs={**job.inputs, "ESTIMATORS_RUN_OUTPUTS": outputs}))
    source = Path(submission.source_directory) if live is True else live or None
    settings = load_settings(store.path)
    return shell_in_submission(submission, settings, command, source, has_cards=bool(cards))


def shell_in_submission(
    submission: Submission, settings: Settings, command: Sequence[str], live: Path | None, has_cards: bool = False
) -> int:
    """Return the exit status of the command, or with none, of the shell."""
    if live and not live.is_dir():
        raise ConfigurationError(f"The source directory {live} is not a folder.", "Name its new place with --source.")
    store = Store(settings.home)
    folder = RunFolder(str(store.runs / f"{SHELL_PREFIX}{int(time.time())}_{os.urandom(4).hex()}"))
    job = _as_shell(submission.job, folder, settings)
    with ending_cleanly(), ExitStack() as at_end:
        at_end.callback(remove_private_folder, folder.id)
        at_end.callback(remove_tree, Path(folder.path))
        created = create_run(submission._replace(job=job, run_id=folder.id), store, settings)
        job = created.job
        at_end.callback(os.close, created.lock)
        if job.gpus != 0 and not has_cards:
            ticket = Ticket(store, folder, created.queued)
            at_end.callback(ticket.leave)
            _wait_for_cards(ticket, job)
        target = open_target(job, settings, folder)
        with redirect_stdout(sys.stderr):
            # Under mpirun only one MPI program could start. The torch launcher gives the same variables without it.
            prepared = prepare_run(folder, job, target, "torch" if job.launcher == "mpi" else None)
        for message in prepared["warnings"]:
            warn(message)
        if live:
            remove_tree(Path(folder.work))
            os.symlink(live.resolve(), folder.work)
        if not command:
            _greet(submission.job, live)
        request, exits, terminal = Request(**prepared["request"]), Exits(folder, job), Terminal(folder.id)
        at_end.callback(target.stop, request)
        target.start(request)
        ending = None

        def is_over() -> bool:
            nonlocal ending
            ending = target.poll(request)
            exits.refresh()
            return ending is not None or not exits.some_running

        came = terminal.lend(is_over, command, {} if command else {"PS1": r"(estimators) \W\$ "})
        if not came or exits.some_running:
            cause = (exits.judge(ending).error or {}).get("message")
            raise WorkspaceError(f"The shell {'was cut short' if came else 'could not start'}. {cause}")
        code: int = exits.records[0]["code"]
        return code if code >= 0 else 128 - code


def _as_shell(job: Job, folder: RunFolder, settings: Settings) -> Job:
    job = one_rank_here(job, with_servers=False)
    data = [
        each._replace(places=[Place(folder.file("unkept", each.variable))]) if each.is_output else each
        for each in job.data
    ]
    return job._replace(
        roles=[job.roles[0]._replace(script=None, arguments=(), shell_text=NO_TERMINAL)],
        gpus=0 if settings.cpu else job.gpus,
        data=data,
        source_store=None,
    )


def _wait_for_cards(ticket: Ticket, job: Job) -> None:
    said = None
    for reason in ticket.wait_for_turn(job):
        if reason != said:
            tell(f"Waiting for {reason}. With --cpu the shell needs no GPU.")
        said = reason


def _greet(job: Job, live: Path | None) -> None:
    role = next(role for role in job.roles if role.counts)
    words = (
        f'"{word}"' if word[:1] == "$" and word[1:].isidentifier() else shlex.quote(word) for word in role.arguments
    )
    tell(f"This is {live}: edits are real." if live else "This is a copy of the run's snapshot: edits are not kept.")
    tell(f"The job runs: {role.shell_text or ' '.join(['python', shlex.quote(role.script or ''), *words])}")
