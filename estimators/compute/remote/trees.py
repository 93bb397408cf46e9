"""List, send and fetch the files of a remote folder. The far side's names are never trusted to stay in it."""

from __future__ import annotations

import io
import os
import shutil
import tarfile
import tempfile
import time
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from shlex import quote
from typing import IO, NamedTuple

from estimators.compute.remote.shell import Shell
from estimators.errors import TargetError
from estimators.runtime.file_lists import stays_inside

FILE, FOLDER, LINK = "f", "d", "l"
# Each batch passes through a temporary file.
BATCH_BYTES = 256 << 20
READ_BYTES = "dd iflag=skip_bytes,count_bytes bs=1M status=none"
# Runs a command, which fails only if it complains of something other than a file that went or changed.
UNLESS_MISSING = """unless_missing() {
  local said gone='(No such file or|Not a) directory$|(as|before) we read it$'
  { said=$(LC_ALL=C "$@" 2>&1 >&3 | grep -vE "$gone") || true; } 3>&1
  [ -z "$said" ] || { echo "$said" >&2; return 1; }
}"""


class Entry(NamedTuple):
    kind: str
    size: int
    time: float
    link: str = ""

    def is_like(self, other: Entry | None) -> bool:
        """A copy's time is the original's, or that in whole seconds on a disk which keeps no more."""
        if other is None or (self.kind, self.link) != (other.kind, other.link):
            return False
        coarse = (self.time % 1 == 0 or other.time % 1 == 0) and int(self.time) == int(other.time)
        return self.kind != FILE or (self.size == other.size and (coarse or abs(self.time - other.time) < 1e-4))


Listing = dict[str, Entry]


def own_entry(path: str | Path) -> Entry | None:
    """None for what is missing, or is no file, folder or link."""
    if os.path.islink(path):
        return Entry(LINK, 0, 0, os.readlink(path))
    if os.path.isfile(path):
        status = os.stat(path)
        return Entry(FILE, status.st_size, status.st_mtime)
    return Entry(FOLDER, 0, 0) if os.path.isdir(path) else None


def own_listing(root: str | Path, names: Iterable[str] | None = None) -> Listing:
    """Of the named files and folders in `root`, by default all."""
    found: Listing = {}
    waiting = list(os.listdir(root) if names is None else names)
    while waiting:
        name = waiting.pop()
        if entry := own_entry(path := os.path.join(root, name)):
            found[name] = entry
            waiting += [f"{name}/{inner}" for inner in os.listdir(path)] if entry.kind == FOLDER else []
    return found


def listing(shell: Shell, root: str, words: str = ".", final: bool = False) -> Listing:
    """`words` is shell text that names what to list. What is missing is passed over, since files come and go.

    A `final` one is of files that are about to be removed, so it must be true and whole, or fail.
    """
    fields = r"%y\0%s\0%T@\0%p\0%l\0"
    script = f"{UNLESS_MISSING}\nunless_missing find {quote(root)}/ -maxdepth 0 >/dev/null\n"
    script += f"cd {quote(root)} 2>/dev/null || return 0\n"
    if final:
        # NFS may show a file's old size for a minute, unless the file is opened.
        script += f"find {words} ! -type l ! -readable -exec chmod u+rX {{}} ';' 2>/dev/null || true\n"
        script += f"unless_missing find {words} -type f -exec head -qc0 {{}} +\n"
    script += f"find {words} -printf '{fields}' 2>/dev/null || true"
    parts, found = shell.run(script, slow=final).split("\0"), {}
    for kind, size, changed, name, link in zip(*(parts[start::5] for start in range(5)), strict=False):
        name = os.path.normpath(name)
        if kind in (FILE, FOLDER, LINK) and name != "." and not name.startswith("/") and ".." not in name.split("/"):
            found[name] = Entry(kind, int(size), float(changed), link)
    return found


def send(
    shell: Shell,
    root: str,
    files: Mapping[str, str | Path | bytes],
    before: str = "",
    after: str = "",
    read_only: bool = False,
    once: str = "",
) -> str:
    """Send each name's file, link or empty folder, or its bytes. `after` runs in `root`, and its output is returned.

    The file `once` comes last. Where it is there already, as on a disk that hosts share, no file is replaced.
    """
    sizes = {name: len(item) if isinstance(item, bytes) else os.lstat(item).st_size for name, item in files.items()}
    batches = [*_batches(sizes)] or [[]]
    for names in batches:
        with tempfile.TemporaryFile() as upload:
            with tarfile.open(fileobj=upload, mode="w", format=tarfile.PAX_FORMAT) as archive:
                for name in names:
                    _add(archive, name, files[name], read_only)
                if once and names is batches[-1]:
                    _add(archive, once, b"", read_only)
            unpack = f"umask 077; mkdir -p {quote(root)}; cd {quote(root)}\n{before if names is batches[0] else ''}\n"
            tar = "tar -x --no-same-owner --no-same-permissions -f -"
            # To tar, a connection that drops between two files looks like the end.
            is_whole = f"[ -e {quote(once)} ]" if once else ""
            unpack += f"if {is_whole}; then cat >/dev/null; else {tar}; fi" if once else tar
            lines = [unpack, is_whole, after] if names is batches[-1] else [unpack]
            said = shell.run("\n".join(lines), upload, slow=True)
    return said


def _add(archive: tarfile.TarFile, name: str, item: str | Path | bytes, read_only: bool) -> None:
    if isinstance(item, bytes):
        member = tarfile.TarInfo(name)
        member.size, member.mode, member.mtime = len(item), 0o600, int(time.time())
        archive.addfile(member, io.BytesIO(item))
    else:
        archive.add(item, name, recursive=False, filter=_read_only if read_only else _writable)


def _writable(member: tarfile.TarInfo) -> tarfile.TarInfo:
    """So that a later version can replace it."""
    member.mode |= 0o600
    return member


def _read_only(member: tarfile.TarInfo) -> tarfile.TarInfo:
    """Folders stay writable, which is all that tar needs to replace a file."""
    member = _writable(member)
    if member.isfile() or member.islnk():
        member.mode &= ~0o222
    return member


def fetch(shell: Shell, root: str, wanted: Listing, target: Path, final: bool = False) -> None:
    """Copy these to the same names under `target`. A file that has gone meanwhile is passed over.

    So is one that cannot be read, unless this is the `final` chance.
    """
    for name, entry in sorted(wanted.items()):
        if entry.kind != FILE and (path := _cleared(target, name, keep_folder=entry.kind == FOLDER)):
            path.mkdir(exist_ok=True) if entry.kind == FOLDER else path.symlink_to(entry.link)
    # Status 1 says that a file changed while it was read. Its time then differs at the next look.
    tar = "tar -c --null --no-recursion --hard-dereference --ignore-failed-read -T - -f -"
    pack = f"{UNLESS_MISSING}\nunless_missing {tar}" if final else f"{tar} || [ $? = 1 ]"
    for names in _batches({name: entry.size for name, entry in wanted.items() if entry.kind == FILE}):
        with tempfile.TemporaryFile(dir=_scratch(target)) as download:
            asked = io.BytesIO(b"".join(os.fsencode(f"./{name}\0") for name in names))
            shell.read(f"cd {quote(root)}\n{pack}", download, asked)
            try:
                _unpack(download, wanted, target)
            except tarfile.TarError as error:
                raise TargetError(f"The files from {shell.name} came damaged: {error}") from None


def _unpack(download: IO[bytes], wanted: Listing, target: Path) -> None:
    with tarfile.open(fileobj=download, mode="r|") as archive:
        for member in archive:
            name, content = os.path.normpath(member.name), archive.extractfile(member) if member.isfile() else None
            if content and name in wanted and (path := _cleared(target, name, keep_file=True)):
                draft = path.with_name(f".{os.urandom(8).hex()}.tmp")
                try:
                    with open(draft, "xb") as file:
                        shutil.copyfileobj(content, file, 1 << 20)
                    if member.mode & 0o100:
                        draft.chmod(draft.stat().st_mode | 0o111)
                    os.utime(draft, (wanted[name].time, wanted[name].time))
                    draft.replace(path)
                finally:
                    draft.unlink(missing_ok=True)


def fetch_tails(shell: Shell, root: str, sizes: Mapping[str, int], target: Path) -> None:
    """Bring files that only grow up to these sizes."""
    paths = {name: path for name in sizes if (path := _cleared(target, name, keep_file=True))}
    starts = {name: path.stat().st_size if path.exists() else 0 for name, path in paths.items()}
    lengths = {name: max(0, sizes[name] - start) for name, start in starts.items()}
    for path in paths.values():
        if not path.exists():
            path.touch()
    for names in _batches({name: length for name, length in lengths.items() if length}):
        reads = (f"{READ_BYTES} if={quote(name)} skip={starts[name]} count={lengths[name]}" for name in names)
        with tempfile.TemporaryFile(dir=_scratch(target)) as download:
            shell.read("\n".join([f"cd {quote(root)}", *reads]), download)
            if os.fstat(download.fileno()).st_size - download.tell() != sum(lengths[name] for name in names):
                raise TargetError(f"A log on {shell.name} was cut short while it was read.")
            for name in names:
                with open(paths[name], "ab") as file:
                    for start in range(0, lengths[name], 1 << 20):
                        file.write(download.read(min(1 << 20, lengths[name] - start)))


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def _cleared(target: Path, name: str, keep_file: bool = False, keep_folder: bool = False) -> Path | None:
    """The path, with its folder made and whatever is in its way removed. None where a link leads out of `target`."""
    path = target / name
    if not stays_inside(str(path.parent), str(target)):
        return None
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.is_symlink() or (not (keep_file and path.is_file()) and not (keep_folder and path.is_dir())):
        remove(path)
    return path


def _scratch(target: Path) -> Path:
    """On the disk that is to hold the files, and not in /tmp, which may be memory."""
    target.mkdir(parents=True, exist_ok=True)
    return target


def _batches(sizes: Mapping[str, int]) -> Iterator[list[str]]:
    names, total = [], 0
    for name in sorted(sizes):
        names.append(name)
        total += sizes[name]
        if total > BATCH_BYTES:
            yield names
            names, total = [], 0
    if names:
        yield names
