"""What `make demo` runs: ChainerMN on two ranks, in a locked conda environment inside Docker."""

from pathlib import Path

from estimators import Chainer

run = Chainer(
    source_directory=Path(__file__).parent / "chainer_digits",
    entry_script="train.py",
    process_count_per_node=2,
    framework_version="7.0.0",
    shm_size="1g",
).submit()
run.wait_for_completion(show_output=True)
print(f"accuracy: {run.get_metrics()['accuracy']:.4f}")
print(f"status: {run.get_status()}")
