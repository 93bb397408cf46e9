"""Named and versioned records, on which registered environments stand."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from estimators import WorkspaceError
from estimators.store.versions import Versions


@pytest.fixture
def models(tmp_path):
    return Versions(tmp_path / "models", "model")


def test_looking_creates_nothing(models, tmp_path):
    assert (models.find("a"), models.newest(), models.history("a")) == (None, {}, [])
    assert not (tmp_path / "models").exists()


def test_any_text_is_a_name_of_its_own(models, tmp_path):
    names = ["a b", "a-b", "A b", "../up", ".", "é" * 400]
    for name in names:
        models.add(name, {"called": name})
    assert {name: version.fields["called"] for name, version in models.newest().items()} == {n: n for n in names}
    assert all(version.folder.parents[1] == tmp_path / "models" for version in models.newest().values())


def test_additions_at_once_each_get_a_number(models):
    with ThreadPoolExecutor(8) as pool:
        added = list(pool.map(lambda index: models.add("m", {"index": index}), range(16)))
    assert sorted(version.number for version in added) == list(range(1, 17))
    assert all(models.get("m", str(version.number)) == version for version in added)


def test_the_newest_can_be_reused_and_updated(models):
    first = models.add("m", {"size": 1})
    assert models.add("m", {"size": 1}, reuse=lambda newest: newest.fields == {"size": 1}) == first
    models.update(first, {"tags": ["x"]})
    assert models.get("m", "latest").fields == {"size": 1, "tags": ["x"]}


def test_a_removed_number_is_not_given_again(models):
    first = models.add("m", {}, fill=lambda folder: (folder / "weights").write_text("1"))
    assert (first.folder / "weights").read_text() == "1"
    models.remove(first)
    assert not (first.folder / "weights").exists()
    assert models.add("m", {}).number == 2
    with pytest.raises(WorkspaceError, match=r"no version 1\.\nHint: Its versions are 2"):
        models.get("m", 1)


def test_a_failed_fill_leaves_no_version(models):
    with pytest.raises(WorkspaceError, match="Cannot register the model 'm'"):
        models.add("m", {}, fill=lambda folder: (folder / "absent").read_text())
    with pytest.raises(WorkspaceError, match="There is no model 'm'"):
        models.get("m")
