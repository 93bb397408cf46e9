"""Walk the route to a package server one hop at a time, and say which hop fails."""

from __future__ import annotations

import http.client
import netrc
import os
import re
import socket
import ssl
import urllib.request
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, suppress
from urllib.parse import SplitResult, quote, urlsplit

from estimators.build import mirrors
from estimators.errors import EstimatorError
from estimators.store.credentials import authorization
from estimators.store.settings import Settings

SECONDS = 10
PYPI, PYPI_FILES = "https://pypi.org/simple", "https://files.pythonhosted.org"
PROXY_FORM = "Write it as http://USER:PASSWORD@HOST:PORT, with @ : / # ? in the login percent-encoded."
CERTIFICATE_HINT = (
    "If the proxy or the mirror uses your organisation's certificate authority, set SSL_CERT_FILE to a bundle with it."
)
PROXY_SOFTWARE = re.compile(r"tinyproxy|squid", re.IGNORECASE)


class HopError(EstimatorError):
    """The message starts with the hop, as `from -> to`."""


def servers(settings: Settings) -> Iterator[tuple[str, str]]:
    """What a build fetches from, and an address to ask there."""
    yield "conda", f"{mirrors.channel_url(settings.default_channel, mirrors.conda_settings())}/noarch/repodata.json"
    pip = mirrors.pip_settings()
    for index in [pip.get("index-url", PYPI), *pip.get("extra-index-url", "").split()]:
        yield "pip", f"{index.rstrip('/')}/pip/"
        if index.rstrip("/") == PYPI:
            yield "pip", f"{PYPI_FILES}/"


def walk(url: str) -> str:
    """Return the route in words."""
    server = _address(url, "The server's address", "Mend it in pip's or conda's configuration.")
    variables = {**os.environ, **mirrors.network_variables()}
    written = variables.get(f"{server.scheme}_proxy")
    if written and urllib.request.proxy_bypass_environment(_place(server)):  # type: ignore[attr-defined]
        written = None
    proxy = _address(written, f"The proxy for {server.scheme}", PROXY_FORM) if written else None
    if proxy and proxy.scheme not in ("http", "https"):
        return f"not checked: the proxy {_place(proxy)} is a {proxy.scheme} one"
    with ExitStack() as stack:
        _Walk(server, proxy, variables.get("SSL_CERT_FILE"), stack).run()
    return " -> ".join(["this machine", *([f"proxy {_place(proxy)}"] if proxy else []), _place(server)])


class _Walk:
    def __init__(self, server: SplitResult, proxy: SplitResult | None, bundle: str | None, stack: ExitStack) -> None:
        self._server, self._proxy, self._bundle, self._stack = server, proxy, bundle, stack
        via = f"proxy {_place(proxy)}" if proxy else None
        self._first_hop = f"this machine -> {via or _place(server)}"
        self._last_hop = f"{via or 'this machine'} -> {_place(server)}"

    def run(self) -> None:
        server, proxy = self._server, self._proxy
        first, target = proxy or server, server.path
        stream = self._connect(first)
        if first.scheme == "https":
            stream = self._secure(stream, first, self._first_hop)
        headers = {"Host": server.netloc.rpartition("@")[2]} | _login("Authorization", _with_netrc(server))
        if proxy and server.scheme == "https":
            login = _login("Proxy-Authorization", proxy.geturl())
            self._judge_proxy(self._ask(stream, "CONNECT", _place(server), {"Host": _place(server), **login}))
            if proxy.scheme == "https":
                return  # Python's sockets cannot nest one TLS session in another.
            stream = self._secure(stream, server, self._last_hop)
        elif proxy:
            target = f"http://{_place(server)}{target}"
            headers |= _login("Proxy-Authorization", proxy.geturl())
        answer = self._ask(stream, "GET", target, headers)
        is_the_proxys = answer.status in (407, 502, 503, 504) or PROXY_SOFTWARE.search(answer.getheader("Server", ""))
        if proxy and server.scheme == "http" and is_the_proxys:
            self._judge_proxy(answer)
        self._judge_server(answer)

    def _connect(self, to: SplitResult) -> socket.socket:
        try:
            return self._stack.enter_context(socket.create_connection((to.hostname, _port(to)), SECONDS))
        except OSError as error:
            problem = "the name does not resolve" if isinstance(error, socket.gaierror) else _words(error)
            hint = "Check that the proxy runs, and its host and port in HTTPS_PROXY, .condarc or pip.conf."
            if not self._proxy:
                hint = "If this network needs a proxy, set HTTPS_PROXY and HTTP_PROXY, and check NO_PROXY."
            raise HopError(f"{self._first_hop}: {problem}.", hint) from None

    def _secure(self, stream: socket.socket, to: SplitResult, hop: str) -> socket.socket:
        try:
            context = ssl.create_default_context(cafile=self._bundle)
        except OSError:
            raise HopError(f"{hop}: {self._bundle} is no bundle of certificates.", "Mend SSL_CERT_FILE.") from None
        try:
            return self._stack.enter_context(context.wrap_socket(stream, server_hostname=to.hostname))
        except ssl.SSLCertVerificationError as error:
            raise HopError(f"{hop}: its certificate is refused ({error.verify_message}).", CERTIFICATE_HINT) from None
        except OSError as error:
            hint = "Most proxies take http:// in their own address." if to is self._proxy else "Check its port."
            raise HopError(f"{hop}: no TLS session could be made ({_words(error)}).", hint) from None

    def _ask(
        self, stream: socket.socket, method: str, target: str, headers: Mapping[str, str]
    ) -> http.client.HTTPResponse:
        lines = [f"{method} {target} HTTP/1.1", *(f"{name}: {value}" for name, value in headers.items())]
        answer = self._stack.enter_context(http.client.HTTPResponse(stream, method=method))
        try:
            stream.sendall("\r\n".join([*lines, "", ""]).encode())
            answer.begin()
        except (OSError, http.client.HTTPException) as error:
            hop = self._last_hop if isinstance(error, TimeoutError) else self._first_hop
            hint = "Check the port, and that no firewall drops the request."
            raise HopError(f"{hop}: there is no HTTP answer ({_words(error)}).", hint) from None
        return answer

    def _judge_proxy(self, answer: http.client.HTTPResponse) -> None:
        status, host = f"{answer.status} {answer.reason}", self._server.hostname
        if answer.status in (401, 407):
            problem = "refuses the login" if self._proxy and self._proxy.username else "wants a login"
            raise HopError(f"{self._first_hop}: the proxy {problem} ({status}).", PROXY_FORM)
        if answer.status == 403:
            hint = f"Have {host} allowed on the proxy, or name a mirror in .condarc and pip.conf."
            raise HopError(f"{self._last_hop}: the proxy forbids it ({status}).", hint)
        if answer.status >= 300:
            hint = f"Check the address. If {host} is inside your network, add it to NO_PROXY."
            raise HopError(f"{self._last_hop}: the proxy cannot reach it ({status}).", hint)

    def _judge_server(self, answer: http.client.HTTPResponse) -> None:
        status = f"{answer.status} {answer.reason}"
        if answer.status in (401, 403):
            hint = "Put its login in the mirror's URL or in ~/.netrc. It is not the proxy's."
            raise HopError(f"{self._last_hop}: the server refuses the request ({status}).", hint)
        # An index need not have pip, but every channel has this file.
        if answer.status >= 500 or (answer.status == 404 and self._server.path.endswith("repodata.json")):
            raise HopError(f"{self._last_hop}: the server answers {status}.", "Check the mirror's address.")


def _address(url: str, what: str, hint: str) -> SplitResult:
    """The error does not quote it, since a password may be anywhere in it."""
    with suppress(ValueError):
        parts = urlsplit(url)
        if parts.hostname and _port(parts) and "@" not in parts.path + parts.query + parts.fragment:
            return parts
    raise HopError(f"{what} is not a URL.", hint)


def _port(address: SplitResult) -> int:
    return address.port or (443 if address.scheme == "https" else 80)


def _place(address: SplitResult) -> str:
    host = str(address.hostname)
    return f"{f'[{host}]' if ':' in host else host}:{_port(address)}"


def _login(header: str, url: str) -> dict[str, str]:
    return {header: value} if (value := authorization(url)) else {}


def _with_netrc(server: SplitResult) -> str:
    with suppress(OSError, netrc.NetrcParseError):
        if not server.username and (known := netrc.netrc(os.getenv("NETRC")).authenticators(str(server.hostname))):
            return f"http://{quote(known[0], safe='')}:{quote(known[2] or '', safe='')}@{server.hostname}"
    return server.geturl()


def _words(error: Exception) -> str:
    return (getattr(error, "strerror", None) or str(error)).strip()[:80].lower()
