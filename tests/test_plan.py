"""plan() shows what submit() would do, and does none of it."""

import json
import subprocess
import sys

from estimators import Chainer
from tests.support import SAMPLE, finish, plain

WATCHED = """
import os, sys
sys.dont_write_bytecode = True
from estimators import Chainer

def refuse(event, arguments):
    writes = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
    if writes or event.startswith(("subprocess.", "socket.", "os.mkdir", "os.fork", "os.exec", "os.posix_spawn")):
        os._exit(print(event, arguments, flush=True) or 1)

sys.addaudithook(refuse)
print(Chainer(sys.argv[1], entry_script="train.py", process_count_per_node=2, pip_packages=["tqdm"]).plan())
"""


def test_a_plan_starts_and_writes_nothing_and_marks_what_is_unknown():
    result = subprocess.run([sys.executable, "-c", WATCHED, SAMPLE], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    titles = [line for line in result.stdout.splitlines() if not line.startswith(" ")]
    assert titles == ["Source", "Environment", "Image", "Topology", "Commands"]
    for text in ("chainer==5.1.0", "tqdm", "<after the solve>", "2 ranks", "docker run", "mpirun"):
        assert text in result.stdout


def test_the_planned_command_is_the_one_that_runs(source, docker):
    estimator = Chainer(source(), entry_script="train.py", process_count_per_node=2, framework_version="7.0.0")
    (planned,) = estimator.plan().to_dict()["commands"]
    run = estimator.submit()
    image = finish(run)["ranIn"]["imageId"]
    planned = [image if word == docker else word.replace("<run id>", run.id) for word in planned]
    real = json.loads((run.path / "request.json").read_text())["command"]
    differing = [word for word, other in zip(planned, real, strict=True) if word != other]
    assert [word.partition(":")[2] for word in differing] == ["<the image's PATH>"]


def test_a_plan_counts_in_the_singular_and_leaves_the_users_words_alone(source):
    note = "was: 1 files, 1 nodes, 1 ranks,"
    text = str(plain(source(), script_params={"--note": note}).plan())
    assert note in text and ": 1 file," in text and "local: 1 node, 1 rank, one process" in text
