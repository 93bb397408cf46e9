"""Keep the passwords in index, channel and repository URLs out of records, logs and locks."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from posixpath import commonpath

from estimators.errors import ConfigurationError
from estimators.store.patterns import lazy_pattern

# A login whose secret is `${NAME}` is left alone: it is a reference, expanded only when it is used.
LOGIN = lazy_pattern(r"(https?://)(?!(?:[\w.%-]+:|\$\{\w+\}:)?\$\{\w+\}@)[^/\s]+@")
# A password that breaks its URL with a bare slash, and one in a URL of another scheme, are of no use but are secret.
STRAY_LOGIN = lazy_pattern(
    r"(https?://)[^/\s:@\[]+:(?!\d+[/\s\"']|\$\{)[^/\s@]*/[^\s@]*@|(ssh://[^/\s:@]+):[^/\s@]+(?=@)"
)
# Masked as uv masks it.
SIGNATURE = lazy_pattern(
    r"([?&][\w-]*(?:sig|signature|token|credential|password)=)(?!\$\{)[^&#\s'\"\\]+", re.IGNORECASE
)
CHANNEL_TOKEN = lazy_pattern(r"(https?://[^/\s]+)/t/[\w-]+(?=/)")
URL = lazy_pattern(r"(https?://[^/\s]+(?:/t/(?:[\w-]+|\$\{\w+\})(?=/))?)([^\s'\"]*)")
VARIABLE = lazy_pattern(r"\$\{(\w+)\}")


def redact(text: str) -> str:
    text = STRAY_LOGIN.sub(r"\1\2", LOGIN.sub(r"\1", text))
    return SIGNATURE.sub(r"\1****", CHANNEL_TOKEN.sub(r"\1", text))


def expand(text: str) -> str:
    """Put in the value of each `${NAME}`."""
    for name in VARIABLE.findall(text):
        if name not in os.environ:
            raise ConfigurationError(f"{redact(text)!r} uses the variable {name}, which is not set.", "Export it.")
    return VARIABLE.sub(lambda match: os.environ[match[1]], text)


def restore(text: str, sources: Iterable[str]) -> str:
    """Give each URL in the text the login of the most alike URL on the same server among the sources."""
    known = [found for source in sources for found in URL.findall(source)]

    def with_login(match: re.Match[str]) -> str:
        origin, path = match.groups()
        if "=****" in path:
            file = path.partition("?")[0]
            signed = (own for server, own in known if redact(server + own).startswith(f"{origin}{file}?"))
            path = next(signed, path)
        logins = [(server, own) for server, own in known if server != origin and redact(f"{server}/") == f"{origin}/"]
        if logins:
            origin, _ = max(logins, key=lambda login: len(commonpath([f"/{login[1]}", f"/{path}"])))
        return str(origin + path)

    return URL.sub(with_login, text)


def authorization(url: str) -> str | None:
    """The value of the HTTP header that says what the URL's login does."""
    import base64
    from urllib.parse import unquote

    if (match := LOGIN.search(url)) is None:
        return None
    user, _, password = match[0][len(match[1]) : -1].partition(":")
    return "Basic " + base64.b64encode(f"{unquote(user)}:{unquote(password)}".encode()).decode()
