"""Listing runs stays true whatever happens to the index."""

import shutil
import sqlite3

import pytest

from estimators import EstimatorWarning
from estimators.runs import index
from tests.support import finish, plain, until

LOGGING = "from estimators import Run\nfor value in (3, 2, 1):\n    Run.get_context().log('loss', value)"


@pytest.fixture
def runs(source, workspace):
    """Newest first."""
    started = [plain(source(LOGGING)).submit(name) for name in ("a", "b", "a")]
    for run in started:
        finish(run)
    workspace.list_runs()
    return started[::-1]


def ids(workspace, **filters):
    return [each.id for each in workspace.list_runs(**filters)]


def test_filters_and_last_metrics(runs, workspace):
    assert [(each.id, each.metrics) for each in workspace.list_runs()] == [(run.id, {"loss": 1}) for run in runs]
    assert ids(workspace, experiment="a") == [runs[0].id, runs[2].id]
    assert (ids(workspace, limit=1), ids(workspace, status="failed")) == ([runs[0].id], [])


def other_database(path):
    path.unlink()
    with sqlite3.connect(path) as database:
        database.execute("CREATE TABLE runs (other)")


@pytest.mark.parametrize(
    "damage",
    [
        lambda path: path.unlink(),
        lambda path: path.write_bytes(b"not a database" * 500),
        lambda path: path.write_bytes(path.read_bytes()[:5000]),
        lambda path: path.write_bytes(path.read_bytes()[:4096] + b"\xff" * 30000),
        other_database,
    ],
    ids=["deleted", "overwritten", "cut short", "pages lost", "another schema"],
)
def test_a_lost_index_is_rebuilt(runs, workspace, damage):
    before = workspace.list_runs()
    damage(workspace.path / index.FILE)
    assert workspace.list_runs() == before
    with sqlite3.connect(workspace.path / index.FILE) as database:
        assert database.execute("SELECT count(*) FROM runs").fetchone() == (3,)


def test_folders_removed_and_put_back_by_hand(runs, workspace, tmp_path):
    shutil.move(runs[1].path, tmp_path / "aside")
    assert ids(workspace) == [runs[0].id, runs[2].id]
    shutil.move(tmp_path / "aside", runs[1].path)
    assert ids(workspace) == [run.id for run in runs]


def test_what_is_logged_after_the_end_is_listed(runs, workspace):
    runs[0].tag("best", "yes")
    runs[0].log("test accuracy", 0.9)
    (newest,) = workspace.list_runs(limit=1)
    assert (newest.tags, newest.metrics) == ({"best": "yes"}, {"loss": 1, "test accuracy": 0.9})


def test_a_running_run_is_listed_as_it_is_now(source, workspace):
    run = plain(source(LOGGING + "\nimport time; time.sleep(1000)")).submit()
    until(lambda: [(each.status, each.metrics) for each in workspace.list_runs()] == [("Running", {"loss": 1})])
    run.cancel()
    assert ids(workspace, status="Canceled") == [run.id]


def test_one_damaged_run_does_not_hide_the_others(runs, workspace):
    (runs[1].path / "run.json").write_text("{")
    (workspace.path / index.FILE).unlink()
    with pytest.warns(EstimatorWarning, match=runs[1].id):
        assert ids(workspace) == [runs[0].id, runs[2].id]
    shutil.rmtree(runs[1].path)
