"""Keep the passwords in index, channel and repository URLs out of records, logs and locks."""

from __future__ import annotations

import re
from collections.abc import Iterable

# `${NAME}` is left alone: it is a reference, which the installer expands.
LOGIN = re.compile(r"(https?://)(?!(?:[\w.-]+:|\$\{\w+\}:)?\$\{\w+\}@)[^/\s]+@")
CHANNEL_TOKEN = re.compile(r"(https?://[^/\s]+)/t/[\w-]+(?=/)")
ORIGIN = re.compile(r"https?://[^/\s]+(?:/t/[\w-]+(?=/))?")


def redact(text: str) -> str:
    return CHANNEL_TOKEN.sub(r"\1", LOGIN.sub(r"\1", text))


def restore(text: str, sources: Iterable[str]) -> str:
    """Give each URL in the text the login that one of the sources has for the same server."""
    origins = {redact(origin + "/")[:-1]: origin for source in sources for origin in ORIGIN.findall(source)}
    return ORIGIN.sub(lambda match: origins.get(match[0], match[0]), text)
