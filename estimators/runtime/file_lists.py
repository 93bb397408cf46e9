"""Files by relative name: find them, match them with wildcards, and copy them without leaving a folder."""

import os
import re
import shutil
from contextlib import suppress
from typing import Any, Callable, Dict, Iterator, List, Mapping, Tuple

from .errors import ConfigurationError, WorkspaceError

WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
MOST_SEARCHED = 100_000


def inner_name(name: Any, parameter: str) -> str:
    """A relative name with forward slashes that cannot lead out of its folder. "" is the folder itself."""
    text = os.fspath(name) if isinstance(name, os.PathLike) else name
    parts = text.replace("\\", "/").split("/") if isinstance(text, str) else [".."]
    if ".." in parts or "\0" in text or re.fullmatch(r"[A-Za-z]:", parts[0]):
        raise ConfigurationError(f"{parameter} cannot be {text!r}.", "Give a relative name such as 'outputs/a.txt'.")
    return "/".join(part for part in parts if part not in ("", "."))


def name_prefix(prefix: Any) -> str:
    """As `inner_name`, but a last slash stays: "in/" is that folder, and "in" is also the start of "input"."""
    start = inner_name(prefix or "", "prefix")
    return start + "/" if start and str(prefix).endswith("/") else start


def joined(folder: str, name: str) -> str:
    return f"{folder.rstrip('/')}/{name}" if folder and name else folder or name


def is_under(name: str, folder: str) -> bool:
    return folder in ("", name) or name.startswith(folder.rstrip("/") + "/")


def stays_inside(path: str, folder: str) -> bool:
    """With symbolic links followed."""
    return is_under(os.path.realpath(path), os.path.realpath(folder))


def split_pattern(path: str) -> Tuple[str, str]:
    """The folders before the first wildcard, and the rest. Brackets are ordinary characters."""
    wildcard = re.search(r"[*?]", path)
    if not wildcard or os.path.lexists(path) or re.match(r"https?://", path):
        return path, ""
    cut = path.rfind("/", 0, wildcard.start())
    return path[:cut] or "/", path[cut + 1 :]


def matcher(pattern: str) -> Callable[[str], Any]:
    """A pattern that matches a folder matches all that is in it."""
    parts = re.split(r"(\*\*/|\*\*|\*|\?)", pattern or "**")
    return re.compile("".join(WILDCARDS.get(part) or re.escape(part) for part in parts) + "(?:/.*)?", re.S).fullmatch


def names_in(root: str, follow_links: bool = True, within: str = "") -> List[str]:
    """The files in a folder, in order. A file lists itself as "". Links to folders `within` one are always followed."""
    if os.path.isfile(root):
        return [""]
    return sorted(_walk(root, "", (os.path.realpath(root),), follow_links, within))


def _walk(folder: str, prefix: str, above: Tuple[str, ...], follow_links: bool, within: str) -> Iterator[str]:
    """`above` has the real paths that led here. A link back to one of them would never end."""
    try:
        entries = list(os.scandir(folder))
    except (FileNotFoundError, NotADirectoryError):
        return
    except OSError as error:
        if not follow_links:  # A run's files are listed as far as they can be; a dataset must be whole.
            return
        raise WorkspaceError(f"Cannot read {folder}: {error.strerror}.", "Check its permissions.") from None
    for entry in entries:
        is_link = entry.is_symlink()
        if os.path.isfile(entry.path) if is_link else entry.is_file():
            yield prefix + entry.name
        elif os.path.isdir(entry.path) and (
            follow_links or not is_link or (within and stays_inside(entry.path, within))
        ):
            real = os.path.realpath(entry.path)
            if not is_link or not any(is_under(each, real) for each in above):
                yield from _walk(entry.path, f"{prefix}{entry.name}/", (*above, real), follow_links, within)


def links_leaving(root: str) -> Iterator[str]:
    """The links in a folder that would break if it were seen at another path. It looks at only so many entries."""
    pending, home = [root] if os.path.isdir(root) else [], os.path.realpath(root)
    searched = 0
    while pending and searched < MOST_SEARCHED:
        with suppress(OSError):
            for entry in list(os.scandir(pending.pop())):
                searched += 1
                if entry.is_symlink():
                    if os.path.isabs(os.readlink(entry.path)) or not stays_inside(entry.path, home):
                        yield entry.path
                elif entry.is_dir():
                    pending.append(entry.path)


def files_at(path: Any, name: str, parameter: str) -> Dict[str, str]:
    """The file at a path, or those in a folder, named from `name`."""
    root = os.path.expanduser(os.fspath(path)) if isinstance(path, (str, os.PathLike)) else ""
    names = names_in(root)
    if not names:
        raise ConfigurationError(f"{parameter} {str(path)!r} holds no file.", f"Relative paths start at {os.getcwd()}.")
    return {joined(name, inner): joined(root, inner) for inner in names}


def put_file(source: Any, destination: str) -> None:
    """Copy a path or an open file, so that no reader sees half of it."""
    folder = os.path.dirname(destination) or "."
    draft = os.path.join(folder, f".{os.urandom(6).hex()}.part")
    try:
        os.makedirs(folder, exist_ok=True)
        if hasattr(source, "read"):
            with open(draft, "wb") as file:
                for block in iter(lambda: source.read(1 << 20) or None, None):
                    file.write(block.encode("utf-8") if isinstance(block, str) else block)
        else:
            shutil.copyfile(source, draft)
        os.replace(draft, destination)
    except OSError as error:
        raise WorkspaceError(f"Cannot write {destination}: {error}", "Check the path and the free space.") from None
    finally:
        if os.path.lexists(draft):
            os.unlink(draft)


def put_files(files: Mapping[str, Any], folder: str, overwrite: bool = True, switch: str = "overwrite") -> List[str]:
    """Copy named files into a folder. A clash is refused before anything is written."""
    targets = [os.path.join(folder, name) for name in files]
    clash = None if overwrite else next(filter(os.path.lexists, targets), None)
    if clash:
        raise WorkspaceError(f"{clash} exists.", f"Pass {switch}=True, or choose another folder.")
    for source, target in zip(files.values(), targets):
        put_file(source, target)
    return targets
