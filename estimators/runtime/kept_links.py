"""Keep the links in a kept folder good once the working folder has gone."""

import os
import shutil
from typing import Optional

from .file_lists import is_under


def replace_links(path: str, work: str, kept: Optional[str] = None) -> None:
    """Copy in what a link names in the working folder. A link within the kept folder becomes relative."""
    kept = kept or path
    if os.path.islink(path):
        target = os.path.realpath(path)
        if is_under(target, kept) and target != path:
            os.unlink(path)
            os.symlink(os.path.relpath(target, os.path.dirname(path)), path)
        elif is_under(target, work) and os.path.exists(target) and not is_under(path, target):
            os.unlink(path)
            shutil.copytree(target, path, symlinks=True) if os.path.isdir(target) else shutil.copy2(target, path)
    elif os.path.isdir(path):
        for name in os.listdir(path):
            replace_links(os.path.join(path, name), work, kept)
