"""Time and memory at ten times the files, runs, points and log. Each side is a whole command, as a user runs it."""

from __future__ import annotations

import re
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from benchmarks.bench_runs import filled
from benchmarks.measure import Row, alternate, memory_row, quick_folder, ratio_row, spread, timed
from estimators import Estimator, Workspace

AT_MOST = 10
RUN_BYTES = 20_000
PEAK = r"VmHWM:\s+(\d+)"
# The process reports its own peak, because the one that wait4 gives starts from its parent's.
COMMAND = """
import atexit, os, sys
os.environ["ESTIMATORS_HOME"] = sys.argv.pop(1)
atexit.register(lambda: print(open("/proc/self/status").read(), file=sys.stderr))
from estimators.cli import main
main()
"""
FLOOD = """
import sys
from estimators import Run
run = Run.get_context()
for number in range(int(sys.argv[2])):
    run.log("loss", 1 / (number + 1))
block = ("x" * 127 + "\\n") * 8192
for _ in range(int(sys.argv[4])):
    sys.stdout.write(block)
"""
JOB = "script: train.py\nenvironment: {python: {userManagedDependencies: true}}\n"


class Cost(NamedTuple):
    seconds: float
    peak: int


def command(home: Path, *arguments: object) -> Cost:
    line, started = [sys.executable, "-c", COMMAND, home, *map(str, arguments)], time.perf_counter()
    result = subprocess.run(line, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, check=True)
    return Cost(time.perf_counter() - started, int(re.findall(PEAK, result.stderr)[-1]) * 1024)


def growth_row(work: str, usual: str, rounds: Sequence[Sequence[Cost]]) -> Row:
    """Each round has the cost at ten times the size, and then at the usual size."""
    sides = list(zip(*rounds, strict=True))
    seconds = [[cost.seconds for cost in side] for side in sides]
    peaks = [max(cost.peak for cost in side) for side in sides]
    large, small = (f"{spread(each)}, {peak / 1e6:.0f} MB" for each, peak in zip(seconds, peaks, strict=True))
    slower, larger = statistics.median(seconds[0]) / statistics.median(seconds[1]), peaks[0] / peaks[1]
    result = f"{slower:.1f}x time, {larger:.1f}x memory"
    return Row(work, large, f"{usual}: {small}", result, f"{AT_MOST}x", max(slower, larger) <= AT_MOST)


def files(scratch: Path, usual: int) -> Iterator[Row]:
    folders = [scratch / f"files-{count}" for count in (usual * 10, usual)]
    for folder, count in zip(folders, (usual * 10, usual), strict=True):
        for number in range(count):
            (folder / str(number // 100)).mkdir(parents=True, exist_ok=True)
            (folder / str(number // 100) / f"{number}.txt").write_text(f"{number:8}" * 256)
        (folder / "train.py").touch()
        (folder / "job.yml").write_text(JOB)
    # A new workspace each time, so that every file is read and stored.
    rounds = [[command(Path(f"{each}-{n}"), "submit", each / "job.yml", "--wait") for each in folders] for n in (1, 2)]
    yield growth_row(f"`submit --wait` of {usual * 10:,} new files", f"{usual:,}", rounds)


def runs(scratch: Path, usual: int) -> Iterator[Row]:
    counts = (usual * 10, usual, usual // 10)
    large, small, least = (filled(scratch / f"runs-{count}", count) for count in counts)
    first = [command(each.path, "runs", "--limit=50") for each in (large, small)]
    yield growth_row(f"The first `runs` over {counts[0]:,} runs, which builds the index", f"{usual:,}", [first])
    search = ["runs", "--filter='metric 0'>0.5", "--sort=-metric 1", "--limit=50"]
    rounds = [
        [command(large.path, *search, f"--offset={usual}"), command(small.path, *search, f"--offset={usual // 10}")]
        for _ in range(3)
    ]
    yield growth_row(f"`runs` filters, sorts and pages through {counts[0]:,} runs", f"{usual:,}", rounds)
    times = alternate(
        lambda: timed(lambda: large.list_runs(limit=50)), lambda: timed(lambda: least.list_runs(limit=50)), rounds=51
    )
    yield ratio_row(f"List the newest 50 of {counts[0]:,} runs", f"Of {counts[2]:,}", times, 2)


def flood(source: Path, points: int, mebibytes: int) -> tuple[str, Cost]:
    """Follow a job that writes a great deal. The memory is its supervisor's."""
    started, sizes = time.perf_counter(), {"--points": points, "--mebibytes": mebibytes}
    run = Estimator(source, entry_script="train.py", script_params=sizes, user_managed=True).submit()
    status, peak, followed = Path(f"/proc/{run.get_details()['supervisor']['pid']}/status"), 0, 0
    pieces = run.stream_logs(follow=True, rank=0)
    while True:
        try:
            peak = int(re.findall(PEAK, status.read_text())[0]) * 1024
        except (OSError, IndexError):
            break
        piece = next(pieces, "")
        followed += len(piece)
        if not piece:
            time.sleep(0.005)
    followed += sum(map(len, pieces))
    cost = Cost(time.perf_counter() - started, peak)
    assert (followed, run.get_status()) == (mebibytes << 20, "Completed")
    return run.id, cost


def points_and_log(scratch: Path, points: int, mebibytes: int) -> Iterator[Row]:
    (scratch / "src").mkdir()
    (scratch / "src/train.py").write_text(FLOOD)
    ids, costs = zip(*(flood(scratch / "src", points * times, mebibytes * times) for times in (10, 1)), strict=True)
    many, long = f"{points * 10:,} points", f"{mebibytes * 10:,} MiB of log"
    yield growth_row(f"Supervise and follow a job that writes {many} and {long}", "A tenth", [costs])
    yield memory_row("Peak memory of that supervisor", costs[0].peak, 100)
    home = Workspace().path
    for name, size, count in (("show", many, 2), ("export", many, 1), ("logs", long, 2)):
        rounds = [[command(home, name, each) for each in ids] for _ in range(count)]
        yield growth_row(f"`{name}` of {size}", "A tenth", rounds)


def rows(scratch: Path) -> Iterator[Row]:
    yield from files(scratch, 1000)
    yield from points_and_log(scratch, 100_000, 100)
    with quick_folder(scratch, 111_000 * RUN_BYTES) as (folder, where):
        yield from (row._replace(work=row.work + where) for row in runs(folder, 10_000))
