"""Read text files as people save them: with a BOM, as UTF-16, with any line ending."""

from __future__ import annotations

import codecs
import os
from pathlib import Path

from estimators.errors import ConfigurationError

MAX_BYTES = 1 << 20
MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def read_text(path: Path, role: str) -> str:
    """`role` names the file in errors: the parameter that gave it, or its kind."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise ConfigurationError(f"{role}: cannot read {path}: {error.strerror}.", "Check the file's path.") from None
    if len(data) > MAX_BYTES:
        raise ConfigurationError(f"{role}: {path} is over the limit of 1 MiB.", "Check that it is the right file.")
    encoding = next((name for mark, name in MARKS if data.startswith(mark)), "utf-8-sig")
    if encoding == "utf-8-sig" and b"\0" in data[:2]:
        encoding = "utf-16-be" if data[0] == 0 else "utf-16-le"
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise ConfigurationError(f"{role}: {path}, line {line} is not UTF-8.", "Save the file as UTF-8.") from None
    return text.replace("\r\n", "\n").replace("\r", "\n").rstrip("\x1a")


def find_path(text: str, base: Path) -> Path:
    """A path that a user wrote, made absolute. Backslashes separate folders unless the name has them."""
    path = base / os.path.expanduser(text)
    if "\\" in text and not os.path.exists(path):
        path = base / text.replace("\\", "/")
    return Path(os.path.abspath(path))
