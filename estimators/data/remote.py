"""Files behind fsspec. No error that leaves here holds a key."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple
from urllib.parse import quote, unquote

from estimators.data.stores import Stores
from estimators.errors import ConfigurationError, EstimatorError, UnsupportedError, WorkspaceError
from estimators.job import Place
from estimators.runtime.file_lists import is_under, joined

LIBRARIES = {"s3": "s3fs", "az": "adlfs", "abfs": "adlfs", "oss": "ossfs", "http": "aiohttp", "https": "aiohttp"}
VERSION_FIELDS = ("ETag", "etag", "LastModified", "last_modified", "Last-Modified", "mtime")
SIGNED = re.compile(r"^\w+://[^/]*@|[?&][\w-]*(sig|signature|token|key|credential|password)=", re.IGNORECASE)
TRANSFERS = 8


class Stamp(NamedTuple):
    """What tells one version of a remote file from another."""

    size: int | None
    version: str


def checked_url(url: str) -> str:
    scheme, _, rest = url.partition("://")
    if SIGNED.search(url):
        hint = "Register a datastore with the key, and give (datastore, path)."
        raise ConfigurationError(f"This {scheme} URL holds a login or a token, which would be recorded.", hint)
    if scheme.lower() not in LIBRARIES:
        raise UnsupportedError(f"Cannot read {url}.", f"Give a path, or a URL of: {', '.join(LIBRARIES)}.")
    return f"{scheme.lower()}://{rest.rstrip('/')}"


class Remote:
    """One file or folder. Names are relative to it, and a file's own name is ""."""

    def __init__(self, url: str, options: Mapping[str, Any], keys: Mapping[str, Any]) -> None:
        self.url, self.options, self._keys = url, options, keys
        scheme, _, path = url.partition("://")
        self._on_the_web = scheme.startswith("http")
        self._path = url if self._on_the_web else path
        defaults = {"client_kwargs": {"trust_env": True}} if self._on_the_web else {}
        with self._explained("open"):
            try:
                import fsspec

                self._system = fsspec.filesystem(scheme, use_listings_cache=False, **defaults, **options, **keys)
            except ImportError:
                message = f"Reading {url} needs fsspec and {LIBRARIES[scheme]}."
                raise UnsupportedError(message, "Install them: pip install 'train-estimators[data]'") from None

    @staticmethod
    def at(place: Place) -> Remote:
        if not place.datastore or not place.workspace:
            return Remote(place.url, {}, {})
        stores = Stores(place.workspace)
        record = stores.get(place.datastore)
        if not is_under(place.url, record.url):
            raise WorkspaceError(f"The datastore {record.name!r} no longer holds {place.url}.", "Submit the job anew.")
        return Remote(place.url, record.options, stores.keys(place.datastore))

    def require_bucket(self, create: bool) -> None:
        with self._explained("open"):
            try:
                self._system.ls(self._path)
            except FileNotFoundError:
                if not create:
                    hint = "Check its name, or create it. On S3 and Blob, create_if_not_exists=True does that."
                    raise WorkspaceError(f"{self.url} does not exist.", hint) from None
                self._system.mkdir(self._path)

    def listing(self) -> dict[str, Stamp]:
        with self._explained("list"):
            try:
                if self._on_the_web:
                    return {"": _stamp(self._system.info(self._path))}
                found = self._system.find(self._path, detail=True)
            except FileNotFoundError as error:
                if isinstance(error.__cause__, OSError):  # fsspec says this of a web server that is down, too.
                    raise error.__cause__ from None
                return {}
        files = {
            path.lstrip("/")[len(self._path) :].lstrip("/"): _stamp(info)
            for path, info in sorted(found.items())
            if info.get("type") != "directory" and not path.endswith("/") and is_under(path.lstrip("/"), self._path)
        }
        for name in files:
            if name and {"..", ".", ""} & set(name.split("/")):
                raise WorkspaceError(f"{self.url} holds {name!r}, which is no safe file name.", "Rename that object.")
        # An object store may hold a file and a folder of one name.
        return {name: stamp for name, stamp in files.items() if name or len(files) == 1}

    def get(self, name: str, path: str) -> None:
        with self._explained("download"):
            self._system.get_file(joined(self._path, name), path)

    def put(self, name: str, path: str) -> None:
        with self._explained("upload to"):
            self._system.put_file(path, joined(self._path, name))

    @contextmanager
    def _explained(self, action: str) -> Iterator[None]:
        try:
            yield
        except EstimatorError:
            raise
        except Exception as error:  # Each store's library has its own family.
            cause = f"{type(error).__name__}: {error}"
            for key in map(str, self._keys.values()):
                for part in (key, quote(key, safe=""), unquote(key), *re.findall(r"sig=([^&]+)", key)):
                    cause = cause.replace(part, "***")
            hint = "Check the address, the network and the keys. Registering a datastore again renews its keys."
            raise WorkspaceError(f"Cannot {action} {self.url}: {cause}", hint) from None


def for_each(names: Iterable[str], transfer: Callable[[str], object]) -> None:
    """A few at a time. The first failure ends it."""
    from concurrent.futures import ThreadPoolExecutor

    pool = ThreadPoolExecutor(TRANSFERS)
    try:
        list(pool.map(transfer, names))
    finally:
        pool.shutdown(cancel_futures=True)


def _stamp(info: Mapping[str, Any]) -> Stamp:
    return Stamp(info.get("size"), next((str(info[field]) for field in VERSION_FIELDS if info.get(field)), ""))
