"""Finding the kernel's count of kills in each layout of control groups, and what a verdict makes of it."""

import json
import subprocess
import time

import pytest

from estimators import EstimatorWarning, Resources
from estimators.runtime.memory import oom_kills
from estimators.runtime.records import RunFolder, write_atomically
from estimators.runtime.system import usable_cores
from tests.support import failure, logs, plain, two_ranks, until

SLEEPER = "import time; print('asleep'); time.sleep(1000)"
V1 = "oom_kill_disable 0\nunder_oom 0\noom_kill {}\n".format
V2 = "low 0\nhigh 0\nmax 9\noom 8\noom_kill {}\noom_group_kill 0\n".format


@pytest.mark.parametrize(
    ("membership", "files", "count"),
    [
        ("5:cpu:/c\n4:memory:/a\n0::/", {"memory/a/memory.oom_control": V1(2), "memory/memory.oom_control": V1(7)}, 2),
        ("4:memory:/docker/abc", {"memory/memory.oom_control": V1(2)}, 2),
        ("4:memory:/", {"memory/memory.oom_control": "oom_kill_disable 0\nunder_oom 0\n"}, 0),
        ("0::/", {"memory.events": V2(2)}, 2),
        ("0::/job/step:0/task", {"job/step:0/memory.events": V2(2), "job/memory.events": V2(7)}, 2),
        ("0::/a", {}, 0),
        ("\n4:memory\n0::/", {"memory.events": V2(2)}, 2),
    ],
    ids=["v1", "v1 container", "old kernel", "v2 container", "v2 parent", "not mounted", "odd lines"],
)
def test_the_nearest_count_is_read(source, membership, files, count):
    top = source(files={"membership": membership, **files})
    assert oom_kills(str(top / "membership"), str(top)) == count


def test_a_system_without_control_groups_counts_none(tmp_path):
    assert oom_kills(str(tmp_path / "absent")) == 0


def failure_after_a_kill(run, code):
    """Outside a container a real kill would take the whole machine's memory, so this writes the wrapper's record."""
    until(lambda: "asleep" in logs(run))
    record = {"code": code, "stopped": False, "time": time.time(), "world_size": None, "saw_oom_kill": True}
    write_atomically(RunFolder(str(run.path)).exit_record(0), json.dumps(record))
    return failure(run)


@pytest.mark.parametrize(
    ("code", "words"),
    [(-9, "The job ran out of memory"), (137, "The job ran out of memory"), (1, "perhaps one that the script")],
)
def test_outside_a_container_only_a_killed_rank_is_sure(source, code, words):
    assert words in failure_after_a_kill(plain(source(SLEEPER)).submit(), code)


def test_a_job_whose_image_went_while_it_waited_blames_no_container(docker, image_name, source, monkeypatch):
    subprocess.run(["docker", "tag", docker, image_name], check=True)
    monkeypatch.setenv("ESTIMATORS_BASE_IMAGE", image_name)
    monkeypatch.delenv("ESTIMATORS_REQUIRE_DOCKER")
    ahead = plain(source(SLEEPER), resources=Resources(cores=usable_cores())).submit()
    until(lambda: "asleep" in logs(ahead))
    run = two_ranks(source(SLEEPER)).submit()
    until(lambda: "Queued behind other runs" in logs(run))
    subprocess.run(["docker", "image", "rm", image_name], check=True, capture_output=True)
    ahead.cancel()
    with pytest.warns(EstimatorWarning, match="Running on the host"):
        assert "The job ran out of memory" in failure_after_a_kill(run, -9)
