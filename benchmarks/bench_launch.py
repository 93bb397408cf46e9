"""What it costs to launch a script that does nothing, from the client's start to its end. Needs Docker."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median

from benchmarks.by_hand import ENTRY_VERSION, ByHand
from benchmarks.measure import Row, alternate, in_turn, python, ratio_row, spread, timed

ON_THE_HOST = """
import sys
from estimators import Estimator
run = Estimator(sys.argv[1], entry_script="train.py", user_managed=True).submit()
assert run.wait_for_completion()["status"] == "Completed"
"""
TORCHX = """
import sys
from torchx import specs
from torchx.runner import get_runner
role = specs.Role("worker", image=sys.argv[1], entrypoint=sys.executable, args=[sys.argv[1] + "/train.py"])
with get_runner() as runner:
    handle = runner.run(specs.AppDef("noop", roles=[role]), "local_cwd", {"log_dir": sys.argv[2]})
    assert runner.wait(handle, wait_interval=0.01).state == specs.AppState.SUCCEEDED
"""
SUBMITIT = """
import runpy, sys, time
import submitit
job = submitit.LocalExecutor(sys.argv[2]).submit(runpy.run_path, sys.argv[1] + "/train.py")
while not job.done():
    time.sleep(0.01)
job.result()
"""
IN_DOCKER = f"""
import sys
from estimators import Chainer
job = Chainer(sys.argv[1], entry_script="train.py", process_count_per_node=2, framework_version="{ENTRY_VERSION}")
details = job.submit().wait_for_completion()
assert details["status"] == "Completed" and details["ranIn"]["container"]
"""


def rows(scratch: Path) -> Iterator[Row]:
    source = scratch / "src"
    source.mkdir()
    (source / "train.py").write_text("pass\n")

    def whole_process(code: str) -> Callable[[], float]:
        return lambda: timed(lambda: python(code, source, scratch / "logs"))

    ours, torchx, submitit = in_turn([whole_process(code) for code in (ON_THE_HOST, TORCHX, SUBMITIT)], rounds=41)
    peers = {"TorchX `local_cwd`": torchx, "submitit": submitit}
    quicker, slower = sorted(peers, key=lambda name: median(peers[name]))
    row = ratio_row("A no-op script, from process start to Completed", quicker, (ours, peers[quicker]), 0.8)
    yield row._replace(against=f"{row.against}; {slower}: {spread(peers[slower])}")

    by_hand = ByHand(source)
    mpirun = by_hand.quick_mpirun()
    times = alternate(whole_process(IN_DOCKER), lambda: timed(lambda: by_hand.in_docker(mpirun, "train.py")), rounds=15)
    yield ratio_row("A warm two-rank no-op in Docker", "`docker run ... mpirun`", times, 1.35)
