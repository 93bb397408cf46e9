"""Listing many runs, and supervising a run that writes a great deal."""

from __future__ import annotations

import json
import os
import re
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measure import Row, alternate, memory_row, ratio_row, timed
from estimators import Estimator, Workspace
from estimators.runs.index import SETTLED_SECONDS
from estimators.runs.submission import new_record
from estimators.runtime.records import RunFolder
from estimators.runtime.run import Run
from estimators.store.records import FORMAT

METRICS = [f"metric {number}" for number in range(5)]
TAGS = {f"parameter {number}": str(number) for number in range(5)}
FLOOD = """
import sys
from estimators import Run
run = Run.get_context()
for number in range(10**6):
    run.log("loss", 1 / (number + 1))
block = ("x" * 127 + "\\n") * 8192
for _ in range(1024):
    sys.stdout.write(block)
"""


def filled(path: Path, count: int) -> Workspace:
    """Finished runs as a listing reads them, written directly: running 100,000 jobs would take hours."""
    for number in range(count):
        folder = RunFolder(str(path / "runs" / f"run_{number}"))
        os.makedirs(folder.ranks)
        times = {"Queued": number, "Completed": number + 1}
        record = new_record(folder, "experiment", "job") | {"format": FORMAT, "status": "Completed", "times": times}
        Path(folder.file("run.json")).write_text(json.dumps(record))
        run = Run(folder, 0)
        run.set_tags(TAGS)
        for name in METRICS:
            run.log(name, number / count)
    time.sleep(SETTLED_SECONDS)
    return Workspace(path=path)


def against_mlflow(scratch: Path) -> Row:
    os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
    import mlflow
    from mlflow.entities import Metric, Param

    mlflow.set_tracking_uri(f"sqlite:///{scratch}/mlflow.db")
    client, count = mlflow.MlflowClient(), 2000
    experiment = client.create_experiment("experiment", artifact_location=str(scratch / "artifacts"))
    for number in range(count):
        metrics = [Metric(name, number / count, 0, 0) for name in METRICS]
        client.log_batch(client.create_run(experiment).info.run_id, metrics, [Param(*pair) for pair in TAGS.items()])
    workspace = filled(scratch / "listed", count)

    def ours() -> None:
        assert sum(len(each.metrics) for each in workspace.list_runs()) == count * len(METRICS)

    def theirs() -> None:
        found = client.search_runs([experiment], max_results=count)
        assert sum(len(each.data.metrics) for each in found) == count * len(METRICS)

    times = alternate(lambda: timed(ours), lambda: timed(theirs), rounds=7)
    return ratio_row("List 2,000 runs with their last metrics", "MLflow's `search_runs`", times, 0.1)


def at_scale(scratch: Path) -> Row:
    large, small = filled(scratch / "large", 100_000), filled(scratch / "small", 1000)
    print(
        f"The first listing of 100,000 runs, which builds the index: {timed(lambda: large.list_runs(limit=50)):.0f} s"
    )
    times = alternate(
        lambda: timed(lambda: large.list_runs(limit=50)), lambda: timed(lambda: small.list_runs(limit=50)), rounds=51
    )
    return ratio_row("List the newest 50 of 100,000 runs", "Of 1,000", times, 2)


def under_a_flood(scratch: Path) -> Row:
    (scratch / "src").mkdir()
    (scratch / "src/train.py").write_text(FLOOD)
    run = Estimator(scratch / "src", entry_script="train.py", user_managed=True).submit()
    status, peak, followed = Path(f"/proc/{run.get_details()['supervisor']['pid']}/status"), 0, 0
    pieces = run.stream_logs(follow=True, rank=0)
    while True:
        try:
            peak = int(re.findall(r"VmHWM:\s+(\d+)", status.read_text())[0]) * 1024
        except (OSError, IndexError):
            break
        followed += len(next(pieces, "")) or time.sleep(0.005) or 0
    followed += sum(map(len, pieces))
    assert (followed, len(run.get_metrics()["loss"])) == (1 << 30, 10**6)
    return memory_row("Peak memory of the supervisor: a 1 GiB log followed, a million points", peak, 100)


def rows(scratch: Path) -> Iterator[Row]:
    yield against_mlflow(scratch)
    yield at_scale(scratch)
    yield under_a_flood(scratch)
