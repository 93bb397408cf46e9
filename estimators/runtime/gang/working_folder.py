"""A remote node's working folder: laid out from the packs that were sent, and its kept folders put where they last."""

import os
import shutil
from typing import Any, Mapping, Sequence

from ..kept_links import replace_links
from ..system import utf8
from .folder import GangFolder, read_json

ALWAYS_THERE = ("outputs", "logs")


def work_of(folder: GangFolder, node: int, launch: Mapping[str, Any]) -> str:
    return str(launch["gang"]["work"] or folder.node_work(node))


def lay_out(folder: GangFolder, node: int, launch: Mapping[str, Any]) -> None:
    work, lasting = work_of(folder, node, launch), folder.node_work(node)
    if not os.path.exists(work + ".restored"):
        _unpack(read_json(folder.source(node)) or read_json(folder.source(0)), launch["gang"]["packs"], work)
        for name in ALWAYS_THERE if work != lasting else ():
            if not os.path.exists(os.path.join(lasting, name)):
                os.makedirs(lasting, exist_ok=True)
                shutil.move(os.path.join(work, name), lasting)
            shutil.rmtree(os.path.join(work, name), ignore_errors=True)
            os.symlink(os.path.join(lasting, name), os.path.join(work, name))
        open(work + ".restored", "w").close()
    if folder.attempt > 1 or os.path.exists(folder.started):
        for source in (lasting, folder.node_work(0)):
            copy_newer(source, work, launch["kept_folders"])


def publish(folder: GangFolder, node: int, launch: Mapping[str, Any]) -> None:
    work = os.path.realpath(work_of(folder, node, launch))
    for name in launch["kept_folders"]:
        kept = os.path.join(work, name)
        replace_links(os.path.realpath(kept) if name in ALWAYS_THERE else kept, work)
    copy_newer(work, folder.node_work(node), launch["kept_folders"])


def copy_newer(source: str, target: str, names: Sequence[str]) -> None:
    """Copy the named files and folders, except what the target has in a version as new."""
    for name in names:
        origin, copy = os.path.join(source, name), os.path.join(target, name)
        if os.path.realpath(origin) == os.path.realpath(copy) or not os.path.lexists(origin):
            continue
        if os.path.isdir(origin) and (name in ALWAYS_THERE or not os.path.islink(origin)):
            os.makedirs(copy, exist_ok=True)
            copy_newer(source, target, [f"{name}/{inner}" for inner in os.listdir(origin)])
        elif not os.path.lexists(copy) or os.lstat(copy).st_mtime < os.lstat(origin).st_mtime:
            os.makedirs(os.path.dirname(copy), exist_ok=True)
            if os.path.lexists(copy):
                os.unlink(copy)
            shutil.copy2(origin, copy, follow_symlinks=False)


def _unpack(source: Mapping[str, Any], packs: str, work: str) -> None:
    for name in ("", *source["folders"]):
        os.makedirs(os.path.join(work, name), exist_ok=True)
    for name, (pack, offset, size, executable) in source["files"].items():
        path = utf8(os.path.join(work, name))
        with open(os.path.join(packs, pack), "rb") as origin, open(path, "wb") as copy:
            origin.seek(offset)
            for start in range(0, size, 1 << 20):
                copy.write(origin.read(min(1 << 20, size - start)))
        if executable:
            os.chmod(path, 0o755)
    for name, target in source["links"].items():
        if not os.path.lexists(os.path.join(work, name)):
            os.symlink(target, os.path.join(work, name))
