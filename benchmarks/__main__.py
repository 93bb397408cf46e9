"""Run each bench_NAME.py, or those named, and print one Markdown table. Each has `rows(scratch)`."""

import importlib
import os
import sys
import tempfile
from contextlib import redirect_stdout
from pathlib import Path

# Installed packages have bytecode, so a checkout must be allowed its own.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
os.environ["ESTIMATORS_PULL"] = "never"
names = sys.argv[1:] or sorted(path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*.py"))
rows = []
for name in names:
    with tempfile.TemporaryDirectory() as scratch, redirect_stdout(sys.stderr):
        print(f"Measuring {name}", flush=True)
        os.environ["ESTIMATORS_HOME"] = f"{scratch}/workspace"
        rows += importlib.import_module(f"benchmarks.bench_{name}").rows(Path(scratch))
print("| Work | Ours | Against | Result | Target |\n|---|---|---|---|---|")
for row in rows:
    print(f"| {row.work} | {row.ours} | {row.against} | {row.result} | {row.target}{'' if row.met else ', missed'} |")
sys.exit(not all(row.met for row in rows))
