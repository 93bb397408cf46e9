"""Train tests/probes in a catalogue entry, as a user would, and judge the result."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import estimators
from estimators.config.catalogue import Entry

if TYPE_CHECKING:
    from estimators import Run

PROBES = Path(__file__).resolve().parent.parent / "tests/probes"
RANKS = 2
TIME_LIMIT_SECONDS = 900
CLASSES = {
    "chainer": estimators.Chainer,
    "keras": estimators.Keras,
    "pytorch": estimators.PyTorch,
    "sklearn": estimators.SKLearn,
    "tensorflow": estimators.TensorFlow,
}
DISTRIBUTIONS = {
    "mpi": estimators.Mpi(RANKS),
    "parameter_server": estimators.ParameterServer(RANKS, 1),
    "multi_worker": estimators.ParameterServer(RANKS, 0),
    "gloo": estimators.PyTorchConfiguration("Gloo", RANKS),
}


def probe_path(entry: Entry) -> Path:
    return PROBES / f"{entry.framework}_probe.py"


def cpu_launches(entry: Entry) -> list[str]:
    """With no framework there is nothing to keep in step, so only one process proves anything."""
    launchers = entry.launchers if entry.framework in CLASSES else ()
    return ["single", *(launch for launch in launchers if launch in DISTRIBUTIONS)]


def submit_probe(entry: Entry, launch: str, **parameters: Any) -> Run:
    if launch != "single":
        parameters.setdefault("distributed_training", DISTRIBUTIONS[launch])
    if entry.backend:
        parameters["backend"] = entry.backend
    if entry.framework in CLASSES:
        parameters["framework_version"] = entry.version
    estimator = CLASSES.get(entry.framework, estimators.Estimator)(
        PROBES,
        entry_script=probe_path(entry).name,
        script_params={"--launch": launch},
        max_run_duration_seconds=TIME_LIMIT_SECONDS,
        **parameters,
    )
    return estimator.submit(entry.name, tags={"launch": launch})


def fault_of(run: Run) -> str | None:
    """Wait for a probe. None means that the loss fell on every worker, and that their weights agree."""
    details = run.wait_for_completion(raise_on_error=False)
    if details["status"] != "Completed":
        return f"{details['status']}. {details.get('error', {}).get('message', '')}"
    workers = 1 if details["tags"]["launch"] == "single" else RANKS
    reports = [run.get_metrics(rank=rank) for rank in range(workers)]
    for rank, report in enumerate(reports):
        if not {"first_loss", "last_loss", "weights"} <= report.keys():
            return f"Rank {rank} reported only {sorted(report)}."
        if not report["last_loss"] < report["first_loss"]:
            return f"On rank {rank} the loss went from {report['first_loss']} to {report['last_loss']}."
    if len({report["weights"] for report in reports}) > 1:
        return "The ranks ended with different weights."
    return None
