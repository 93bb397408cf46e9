"""Which files reach a job, and that later edits do not."""

import os
import shutil
import time
from types import SimpleNamespace

import pathspec
import pytest
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st

from estimators import ConfigurationError, Workspace
from estimators.runs import snapshot, source_scan
from estimators.runs.ignore_rules import IgnoreRules
from estimators.runs.known_digests import FINE_TICK_NS, KnownDigests
from estimators.runs.source_scan import Source
from estimators.store.records import file_digest
from tests.support import finish, logs, plain, until


def names(folder):
    return sorted(Source(folder).files)


@pytest.mark.filterwarnings("ignore:The job wrote files")
def test_the_job_runs_the_source_as_it_was_submitted(source):
    folder = source("print(open('note.txt').read()); open('note.txt', 'w').write('by the job')", {"note.txt": "first"})
    first = plain(folder).submit()
    (folder / "note.txt").write_text("later")
    finish(first)
    again = first.rerun()
    finish(again)
    assert logs(first, rank=0) == logs(again, rank=0) == "first\n"
    assert (folder / "note.txt").read_text() == "later"


def test_equal_files_are_stored_once(source, workspace):
    folder = source(files={"a.txt": "same", "b/c.txt": "same"})
    for _ in range(2):
        plain(folder).submit()
    assert len(list(workspace.path.glob("objects/*/*"))) == 2


def test_what_never_goes_in(source):
    junk = (".git/HEAD", "outputs/old", "env/pyvenv.cfg", "conda/conda-meta/history", "pkg/__pycache__/a.pyc")
    folder = source(files=dict.fromkeys((*junk, "pkg/outputs/code.py"), ""))
    os.mkfifo(folder / "pipe")
    assert names(folder) == ["pkg/outputs/code.py", "train.py"]


def test_only_amlignore_can_ask_for_the_outputs_folder(source):
    assert "outputs/data" not in names(source(files={".gitignore": "!outputs/", "outputs/data": ""}))
    assert "outputs/data" in names(source(files={".amlignore": "!outputs/"}))


def test_a_workspace_inside_the_source_stays_out(source):
    folder = source("import os; print(os.listdir('.'))")
    for _ in range(2):
        run = plain(folder).submit(workspace=Workspace(path=folder / "mine"))
        finish(run)
    assert "mine" not in logs(run)


def test_amlignore_wins_over_gitignore_even_when_empty(source):
    folder = source(files={".gitignore": "*.csv\n!keep.csv\n/top\nbig/", "a.csv": "", "keep.csv": "", "A.CSV": ""})
    source(files={"top": "", "sub/top": "", "sub/big/x": ""})
    assert names(folder) == [".gitignore", "A.CSV", "keep.csv", "sub/top", "train.py"]
    (folder / ".amlignore").touch()
    assert "a.csv" in names(folder)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "  \r\n"])
def test_an_ignore_file_means_the_same_however_it_was_saved(source, encoding, ending):
    folder = source(files={"mes données/a": "", "b.log": ""})
    (folder / ".amlignore").write_bytes(ending.join(["mes données/", "*.log", ".amlignore", ""]).encode(encoding))
    assert names(folder) == ["train.py"]


@pytest.mark.parametrize("line", ["data\\", "data\\raw", "  data/", "[z-a]"])
def test_a_rule_that_git_would_not_apply_is_named_by_its_line(source, line):
    scanned = Source(source(files={".amlignore": f"*.log\n{line}\n", "data/raw/a": ""}))
    assert "data/raw/a" in scanned.files
    assert [warning.partition(":")[0] for warning in scanned.warnings] == [".amlignore, line 2"]


def test_an_ignored_entry_script_is_refused(source):
    with pytest.raises(ConfigurationError, match=r"entry_script 'train\.py': \.gitignore leaves it out"):
        plain(source(files={".gitignore": "*.py"})).submit()


def test_links_modes_and_empty_folders(source):
    script = (
        "import os; print(open('inner').read(), open('lib/shared.txt').read(), os.system('./tool'), os.listdir('e'))"
    )
    folder = source(script, {"real.txt": "inner", "tool": "#!/bin/sh"})
    outside = source(files={"shared.txt": "outer"}, name="outside")
    (folder / "tool").chmod(0o755)
    (folder / "e").mkdir()
    links = {"inner": folder / "real.txt", "lib": outside, "up": "..", "broken": "/nonexistent", "self": "self"}
    for name, target in links.items():
        (folder / name).symlink_to(target)
    (outside / "loop").symlink_to(outside)
    with pytest.warns(Warning) as caught:
        run = plain(folder).submit()
    heard = {str(each.message).split()[2]: str(each.message) for each in caught}
    assert f"copies {outside}" in heard["lib"]
    assert all("left out" in heard[name] for name in ("up", "broken", "lib/loop"))
    finish(run)
    assert logs(run, rank=0) == "inner outer 0 []\n"


def test_too_many_bytes_are_refused_with_the_largest(source, workspace):
    folder = source()
    with open(folder / "huge.bin", "wb") as file:
        file.truncate(5 << 30)
    with pytest.raises(ConfigurationError, match=r"4 GiB and 200,000 files.*huge\.bin \(5,120 MiB\)"):
        plain(folder).submit()
    assert not workspace.path.exists()


def test_too_many_files_are_refused_with_their_folder(source, monkeypatch):
    monkeypatch.setattr(source_scan, "MAX_FILES", 20)
    with pytest.raises(ConfigurationError, match=r"images \(21 files\)"):
        plain(source(files={f"images/{number}.png": "" for number in range(30)})).plan()


def test_a_link_to_an_ignored_file_brings_its_content(source):
    folder = source(files={".amlignore": "local/", "local/settings": ""})
    (folder / "settings").symlink_to("local/settings")
    scanned = Source(folder)
    assert ("settings" in scanned.files, scanned.links, len(scanned.warnings)) == (True, {}, 1)


def test_the_hint_for_a_script_in_an_ignored_folder_works(source):
    folder = source(files={".amlignore": "sub/\n", "sub/main.py": ""})
    with pytest.raises(ConfigurationError, match="Add the line !/sub/ to"):
        Source(folder).require("sub/main.py", "script")
    (folder / ".amlignore").write_text("sub/\n!/sub/\n")
    assert "sub/main.py" in names(folder)


def test_a_result_written_over_a_source_file_is_reported_as_not_kept(source):
    script = "import os; open('model.npz', 'w').write('new'); os.utime('touched')"
    with pytest.warns(Warning, match=r"not kept: model\.npz\. "):
        finish(plain(source(script, {"model.npz": "old", "touched": ""})).submit())


RULE = st.lists(st.sampled_from(["a", "b", ".", "*", "**", "?", "/", "[ab]", "!", "\\ "]), min_size=1, max_size=5)
NAME = st.lists(st.sampled_from(["a", "b", "ab", "a.b", ".a", "a "]), min_size=1, max_size=3).map("/".join)


@settings(max_examples=200, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(RULE.map("".join), max_size=4), st.lists(NAME, min_size=10, max_size=10))
def test_the_quick_match_agrees_with_pathspec(tmp_path, lines, paths):
    (tmp_path / ".amlignore").write_text("\n".join(lines))
    rules = IgnoreRules(tmp_path)
    assume(not rules.warnings)
    reference = pathspec.GitIgnoreSpec.from_lines(lines)
    for name in (path + ending for path in paths for ending in ("", "/")):
        assert rules.ignores(name) == reference.match_file(name)


@pytest.fixture
def large(source, workspace):
    """A source with enough files for the cache of digests, all settled, and snapshotted once."""
    folder = source(files={f"d{number % 7}/{number}.txt": f"{number:04}" for number in range(3 * snapshot.MANY_FILES)})
    until(lambda: time.time_ns() > max(path.stat().st_ctime_ns for path in folder.rglob("*")) + FINE_TICK_NS)
    snapshot.take_snapshot(Source(folder), workspace.store)
    return folder


def restored(folder, workspace):
    target = folder.with_name(os.urandom(4).hex())
    snapshot.restore_snapshot(snapshot.take_snapshot(Source(folder), workspace.store), workspace.store, target)
    return {str(path.relative_to(target)): path.read_text() for path in target.rglob("*.txt")}


def test_only_a_changed_file_is_read_again_even_if_it_keeps_its_size_and_time(large, workspace, monkeypatch):
    edited, read = large / "d0/7.txt", set()
    before = edited.stat()
    edited.write_text("edit")
    os.utime(edited, ns=(before.st_atime_ns, before.st_mtime_ns))
    monkeypatch.setattr(snapshot, "file_digest", lambda path: read.add(path) or file_digest(path))
    files = restored(large, workspace)
    assert (len(files), files["d0/7.txt"], files["d1/8.txt"]) == (600, "edit", "0008")
    assert {path for path in read if path.is_relative_to(large)} == {edited}


def test_a_server_that_keeps_whole_seconds_and_reuses_inodes_hides_no_edit(source, workspace):
    def cache(name, age):
        scanned = Source(source())
        then = (now - age) * 10**9
        scanned.files = {name: SimpleNamespace(st_ino=2, st_size=4, st_mtime_ns=then, st_ctime_ns=then)}
        return KnownDigests(scanned, workspace.store)

    now = int(time.time())
    workspace.path.mkdir(exist_ok=True)
    cache("a.py", age=30).save({"a.py": "digest"})  # Written this second, by a clock that is behind.
    assert cache("a.py", age=30).load() == {}
    cache("a.py", age=3600).save({"a.py": "digest"})
    assert (cache("a.py", age=3600).load(), cache("b.py", age=3600).load()) == ({"a.py": "digest"}, {})


def test_lost_objects_and_a_damaged_cache_of_digests_cost_only_time(large, workspace):
    shutil.rmtree(workspace.store.objects)
    assert restored(large, workspace)["d1/8.txt"] == "0008"
    (cache,) = workspace.path.glob("digests/*")
    cache.write_text("[1")
    assert restored(large, workspace)["d1/8.txt"] == "0008"


@pytest.mark.parametrize("size", [None, 0, 4, 5, 6])
def test_a_file_is_restored_whole_whatever_size_its_manifest_gives(source, workspace, tmp_path, size):
    manifest = snapshot.take_snapshot(Source(source("12345")), workspace.store)
    assert manifest["files"]["train.py"].pop("size") == 5
    manifest["files"]["train.py"].update({} if size is None else {"size": size})
    snapshot.restore_snapshot(manifest, workspace.store, tmp_path / "restored")
    assert (tmp_path / "restored/train.py").read_text() == "12345"
