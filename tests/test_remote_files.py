"""Sending and fetching files, through the real bash, find and tar. This machine plays the far side."""

import io
import os
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from estimators import TargetError
from estimators.compute.remote import environment, trees
from estimators.compute.remote.attempt import Attempt, Disks, State
from estimators.compute.remote.copies import Copy, fetch_copy, send_copy
from estimators.compute.remote.mirror import Mirror
from estimators.compute.remote.sending import send_copies, until_sent
from estimators.compute.remote.shell import LoginError, OwnShell, UnreachableError, exchange, on_all
from estimators.runtime.gang.folder import GangFolder
from estimators.store.settings import load_settings
from tests.support import until

SHELL = OwnShell()
NAMES = st.text("a -$'\"\\\n*é`;", min_size=1, max_size=6)


def write(root, files):
    for name, content in files.items():
        Path(root, name).parent.mkdir(parents=True, exist_ok=True)
        Path(root, name).write_bytes(content if isinstance(content, bytes) else content.encode())


def read(root):
    return {str(path.relative_to(root)): path.read_bytes() for path in Path(root).rglob("*") if path.is_file()}


@settings(max_examples=15)
@given(st.dictionaries(st.tuples(NAMES, NAMES).map("/".join), st.binary(max_size=40), max_size=4))
def test_any_names_and_bytes_go_there_and_back(files):
    with tempfile.TemporaryDirectory() as top:
        own, there, back = (Path(top, name) for name in ("own", "far 'side'", "back"))
        own.mkdir()
        write(own, files)
        copy = Copy(str(own), str(there), "", False)
        assert (send_copy(SHELL, copy), send_copy(SHELL, copy)) == (len(files), 0)
        trees.fetch(SHELL, str(there), trees.listing(SHELL, str(there)), back)
        assert read(back) == read(there) == files


def test_a_read_only_copy_becomes_the_original_again(tmp_path):
    own, there = tmp_path / "own", tmp_path / "there"
    write(own, {"same": "1", "edited": "1", "deleted": "1", "spoilt": "1", "kind/file": "1"})
    copy = Copy(str(own), str(there), "", False)
    send_copy(SHELL, copy)
    (own / "deleted").unlink()
    trees.remove(own / "kind")
    write(own, {"edited": "2", "kind": "now a file"})
    write(there, {"spoilt": "by a job", "stray": "by a job"})
    assert send_copy(SHELL, copy) == 3
    assert read(there) == read(own)


def test_a_writable_copy_brings_back_only_what_the_job_wrote(tmp_path):
    own, there = tmp_path / "own", tmp_path / "there"
    write(own, {"by-job": "old", "by-user": "old", "removed-by-job": "old"})
    copy = Copy(str(own), str(there), "", True)
    send_copy(SHELL, copy)
    write(there, {"by-job": "job's", "new/file": "job's"})
    (there / "removed-by-job").unlink()
    write(own, {"by-user": "user's"})
    fetch_copy(SHELL, copy, set())
    assert read(own) == {"by-job": b"job's", "by-user": b"user's", "new/file": b"job's", "removed-by-job": b"old"}
    (own / "new/file").unlink()
    send_copy(SHELL, copy)
    assert read(there) == read(own)


def test_a_second_run_leaves_what_the_first_is_writing(tmp_path):
    own, there = tmp_path / "own", tmp_path / "there"
    write(own, {"counter": "0"})
    copy = Copy(str(own), str(there), "", True)
    send_copy(SHELL, copy)
    write(there, {"counter": "10", "half-written": "x"})
    assert send_copy(SHELL, copy) == 0
    assert read(there) == {"counter": b"10", "half-written": b"x"}


def test_a_link_from_the_far_side_leads_no_file_out(tmp_path):
    there, own, outside = tmp_path / "there", tmp_path / "own", tmp_path / "outside"
    outside.mkdir()
    there.mkdir()
    (there / "way").symlink_to(outside)
    trees.fetch(SHELL, str(there), trees.listing(SHELL, str(there)), own)
    (there / "way").unlink()
    write(there, {"way/file": "x"})
    trees.fetch(SHELL, str(there), {"way/file": trees.listing(SHELL, str(there))["way/file"]}, own)
    assert not os.listdir(outside)


def test_a_failure_quotes_the_far_side():
    with pytest.raises(TargetError, match=r"On this machine: .*No such file"):
        SHELL.run("cat /no/such/file; echo not reached")


def test_the_far_side_gets_none_of_the_clients_secrets(monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "hf_private")
    assert "hf_private" not in SHELL.run("env")


@pytest.fixture
def mirror(tmp_path):
    own = GangFolder(str(tmp_path / "own"))
    os.makedirs(own.ranks)
    return Mirror(own, str(tmp_path / "there"), ["outputs"], [SHELL], nodes=2)


def test_logs_grow_and_the_end_shows_last(mirror, tmp_path):
    own, there = tmp_path / "own", tmp_path / "there"
    write(there, {"console/rank-0.log": "a", "ranks/0.exit": "{}", "ranks/started": "1", "work/train.py": ""})
    mirror.update({0: mirror.look(0)}, final=False)
    write(there, {"console/rank-0.log": "ab", "nodes/1/work/outputs/model": "m"})
    mirror.update({0: mirror.look(0)}, final=True)
    assert not (own / "ranks/0.exit").exists()
    mirror.release()
    assert read(own) == {name: content for name, content in read(there).items() if name != "work/train.py"}


@pytest.mark.parametrize("is_taken_over", [False, True])
def test_the_start_is_seen_before_the_logs_unless_a_reader_waits_for_both(mirror, tmp_path, is_taken_over):
    own, there = GangFolder(str(tmp_path / "own")), GangFolder(str(tmp_path / "there"))
    write(there.path, {"ranks/started": "1", "console/rank-0.log": "a"})
    if is_taken_over:
        Path(own.launcher_pid).touch()
    attempt = Attempt(own, there, Disks([SHELL]), mirror, [], SimpleNamespace(state=State))
    attempt.look()
    assert (attempt.sighting.started, os.path.exists(own.log(0))) == (1, is_taken_over)
    until(lambda: attempt.look() or os.path.exists(own.log(0)))


def test_a_rotated_checkpoint_goes_but_a_vanished_run_takes_nothing(mirror, tmp_path):
    own, there = tmp_path / "own", tmp_path / "there"
    write(there, {"ranks/started": "1", "work/outputs/1.ckpt": "1"})
    mirror.update({0: mirror.look(0)}, final=False)
    (there / "work/outputs/1.ckpt").rename(there / "work/outputs/2.ckpt")
    mirror.update({0: mirror.look(0)}, final=False)
    trees.remove(there)
    mirror.update({0: mirror.look(0)}, final=True)
    assert read(own / "work/outputs") == {"2.ckpt": b"1"}


def test_an_unfinished_upload_is_not_taken_for_a_file(mirror, tmp_path):
    write(tmp_path / "there", {"ranks/files/.0123456789ab.part": "half", "ranks/files/whole": "1"})
    mirror.update({0: mirror.look(0)}, final=False)
    assert list(read(tmp_path / "own")) == ["ranks/files/whole"]


def test_a_second_write_in_one_second_arrives_from_a_disk_that_keeps_whole_ones(mirror, tmp_path):
    for text, final in (("0.91", False), ("0.97", True)):
        write(tmp_path / "there", {"work/outputs/best": text})
        os.utime(tmp_path / "there/work/outputs/best", (1700000000, 1700000000))
        mirror.update({0: mirror.look(0, final)}, final)
    assert read(tmp_path / "own") == {"work/outputs/best": b"0.97"}


def test_a_folder_that_cannot_be_read_is_not_taken_for_an_empty_one(tmp_path):
    (tmp_path / "loop").symlink_to("loop")
    assert trees.listing(SHELL, str(tmp_path / "missing")) == {}
    with pytest.raises(TargetError, match="symbolic links"):
        trees.listing(SHELL, str(tmp_path / "loop/run"))
    wanted = {name: trees.Entry(trees.FILE, 1, 0) for name in ("missing", "loop/model")}
    trees.fetch(SHELL, str(tmp_path), wanted, tmp_path / "own")
    with pytest.raises(TargetError, match="loop/model"):
        trees.fetch(SHELL, str(tmp_path), wanted, tmp_path / "own", final=True)


class Dropping(OwnShell):
    """Its connection drops after so many bytes of an upload, and the far side's script goes on."""

    def __init__(self, size):
        self._size = size

    def _exchange(self, call):
        return super()._exchange(call._replace(upload=call.upload and io.BytesIO(call.upload.read(self._size))))


def test_half_an_environment_is_never_kept(tmp_path, monkeypatch):
    monkeypatch.setattr(environment.Lock, "load", lambda path: None)
    monkeypatch.setattr(environment, "link_for", lambda _, folder, *more: write(folder, {"python": os.urandom(9000)}))
    arguments = GangFolder(str(tmp_path)), None, "/prefix", str(tmp_path / "envs/a.tar.gz"), load_settings()
    with pytest.raises(TargetError):
        environment.send_environment([Dropping(4096)], *arguments)
    assert not os.listdir(tmp_path / "envs")
    environment.send_environment([SHELL], *arguments)
    assert os.listdir(tmp_path / "envs") == ["a.tar.gz"]


def test_a_job_starts_only_with_all_its_files_and_they_are_not_replaced_under_it(tmp_path):
    files, there = {"a": b"1", "b": b"1"}, tmp_path / "there"
    with pytest.raises(TargetError):
        trees.send(Dropping(1024), str(there), files, after="touch started", once="sent")
    assert list(read(there)) == ["a"]
    trees.send(SHELL, str(there), files, once="sent")
    trees.send(SHELL, str(there), {"a": b"2"}, after="touch started", once="sent")
    assert read(there) == files | {"sent": b"", "started": b""}


def test_runs_that_start_together_send_an_input_once(tmp_path):
    write(tmp_path / "own", {f"{number}": os.urandom(1 << 16) for number in range(50)})
    copy = Copy(str(tmp_path / "own"), str(tmp_path / "there"), "", False)
    counts = on_all(range(3), lambda _: send_copies([SHELL] * 3, [copy], str(tmp_path / "cache")))
    assert sorted(counts) == [0, 0, 50]


def test_sending_waits_for_a_login_and_says_so(tmp_path):
    seen, run = [], tmp_path / "run"
    run.mkdir()

    def send():
        seen.append(read(run))
        if len(seen) == 1:
            raise LoginError("gpu1 refused the login.", "Log in again.")

    until_sent(send, GangFolder(str(run)))
    assert [*seen, read(run)] == [{}, {"held-up": b"the target: gpu1 refused the login. Log in again."}, {}]


def test_a_profile_changes_nothing_that_a_script_does_or_prints(tmp_path):
    class LoginShell(OwnShell):
        def _exchange(self, call):
            return exchange(["bash", "-l", "-s"], {"HOME": str(tmp_path)}, call)

    write(tmp_path, {".bash_profile": "echo Welcome; set -Cfu", ".bash_logout": "echo Goodbye", "old": ""})
    assert LoginShell().run("cd; echo $unset new > old; cat ol?") == "new\n"


@pytest.mark.parametrize("upload", [None, b"x" * (1 << 20)], ids=["plain", "with an upload"])
def test_a_call_that_hangs_is_given_up_and_one_that_trickles_is_not(tmp_path, monkeypatch, upload):
    monkeypatch.setattr("estimators.compute.remote.shell.SILENCE_SECONDS", 3)
    os.mkfifo(tmp_path / "hung")
    with pytest.raises(UnreachableError, match="do not end"):
        SHELL.run(f"cat {tmp_path}/hung", upload and io.BytesIO(upload))
    (tmp_path / "hung").write_text("")
    assert SHELL.run("for _ in $(seq 50); do printf .; sleep 0.1; done") == "." * 50
