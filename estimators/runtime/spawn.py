"""The launcher of jobs without MPI: `python -m estimators.spawn RUN_FOLDER COUNT` starts the ranks."""

import os
import sys


def main(path: str, count: int) -> int:
    wrapper = [sys.executable, "-E", "-S", "-m", "estimators.wrapper", path]
    for rank in range(count):
        os.spawnv(os.P_NOWAIT, sys.executable, [*wrapper, str(rank)])
    failed = False
    for _ in range(count):
        _, status = os.wait()
        if os.WIFSIGNALED(status):
            # A killed wrapper leaves no record, so only the launcher's end tells the supervisor.
            sys.exit(f"a rank's wrapper was killed by signal {os.WTERMSIG(status)}")
        failed = failed or status != 0
    return int(failed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], int(sys.argv[2])))
