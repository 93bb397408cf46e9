"""Make a sweep's folder and start its supervisor; and, from that folder alone, submit its trials."""

from __future__ import annotations

import json
import os
import re
import shutil
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from estimators.errors import ConfigurationError
from estimators.job import Job
from estimators.runs import submission as jobs
from estimators.runs.record import read_job, read_run
from estimators.runs.snapshot import SNAPSHOT_FILE
from estimators.runs.submission import Submission, check_on_target, drafting, fill_draft, new_run_folder
from estimators.runs.supervision import start_supervisor
from estimators.runs.workspace import Experiment
from estimators.runtime.records import RunFolder
from estimators.runtime.secrets import VALUES_FILE
from estimators.store.folders import Store
from estimators.store.records import read_record, write_record
from estimators.store.secrets import make_private_folder, private_folder, tie_to_run, write_owner_only
from estimators.store.settings import Settings
from estimators.tuning.records import DEFINITION_FILE, DRIVER, Definition, Trial
from estimators.tuning.run import HyperDriveRun

# Shorter than a job's, so that a trial's id is no longer than a job's.
STEM_LENGTH = 35
WHOLE_JOB_FILE = "job.json"


def submit(experiment: Experiment, submission: Submission, definition: Definition, settings: Settings) -> HyperDriveRun:
    """`submission` is what every trial starts from."""
    store = experiment.workspace.store
    folder = new_run_folder(store, submission.experiment[:STEM_LENGTH])
    if submission.run_id:
        folder = RunFolder(str(store.runs / submission.run_id))
        own_or_trials = re.compile(rf"{re.escape(folder.id)}(_\d+)?")
        if taken := [name for name in store.run_ids() if own_or_trials.fullmatch(name)]:
            raise ConfigurationError(f"There is already a run {taken[0]!r}.", "Give another custom_run_id, or none.")
    job = submission.job
    _, warnings = check_on_target(submission, settings, folder)  # Each trial is fitted to the target anew.
    with drafting(store, folder) as (draft, lock):
        fill_draft(draft, folder, submission._replace(warnings=warnings), DRIVER, store, settings)
        write_record(draft.file(DEFINITION_FILE), definition._asdict())
        if job.without_secrets().to_dict() != job.to_dict():
            # Later trials need the passwords that job.json leaves out, whichever supervisor starts them.
            tie_to_run(folder.id, store.runs)
            write_owner_only(make_private_folder(folder.id) / WHOLE_JOB_FILE, json.dumps(job.to_dict()))
    with suppress(OSError):
        store.make_known(settings.cache)
    start_supervisor(folder, lock, job, driver=DRIVER)
    return HyperDriveRun.started(experiment, folder.id, warnings)


def template_of(folder: RunFolder) -> Submission:
    """What the sweep was submitted with. Its secrets are there for as long as it has not ended."""
    record, private = read_run(folder), private_folder(folder.id)
    whole, values = private / WHOLE_JOB_FILE, private / VALUES_FILE
    manifest = read_record(folder.file(SNAPSHOT_FILE))
    return Submission(
        Job.from_dict(json.loads(whole.read_text())) if whole.exists() else read_job(folder),
        record["experiment"],
        record["source_directory"],
        snapshot=lambda: manifest,
        lock_file=folder.lock if os.path.exists(folder.lock) else None,
        secret_values=json.loads(values.read_text()) if values.exists() else {},
    )


def submit_trial(folder: RunFolder, template: Submission, trial: Trial, settings: Settings) -> None:
    """The trial's id is known beforehand, and its folder appears whole, so it is never submitted twice."""
    store = Store(Path(folder.path).parents[1])
    shutil.rmtree(store.runs / f".{trial.id}", ignore_errors=True)  # Left by a supervisor that was killed here.
    tags: Mapping[str, str] = {"hyperparameters": json.dumps(trial.hyperparameters), **trial.notes}
    lock_file = folder.lock if os.path.exists(folder.lock) else None
    changes = template._replace(run_id=trial.id, tags=tags, lock_file=lock_file, fields={"parent": folder.id})
    jobs.submit(changes, store, settings)
