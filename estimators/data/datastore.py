"""A datastore: a named folder, bucket or container."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from estimators.config.data import DataEntry, DataItem
from estimators.config.legacy_mode import takes_for_granted
from estimators.data import places
from estimators.data.references import DataReference
from estimators.data.remote import Remote, checked_url
from estimators.data.stores import StoreRecord, Stores, store_name
from estimators.errors import ConfigurationError, WorkspaceError, warn
from estimators.job import Place
from estimators.runtime.datasets import registry_of
from estimators.runtime.file_lists import files_at, inner_name, joined, name_prefix, put_files
from estimators.runtime.values import no_effect
from estimators.store import kinds
from estimators.store.settings import load_settings
from estimators.store.text_files import find_path

PathLike = str | os.PathLike[str]


def stores_of(workspace: Any) -> Stores:
    registry_of(workspace)
    return Stores(workspace.path)


class Datastore(DataItem):
    """A registered datastore; with no name, the workspace's default."""

    def __init__(self, workspace: Any, name: str | None = None) -> None:
        self._stores = stores_of(workspace)
        record = self._stores.get(self._stores.default_name() if name is None else name)
        self.workspace, self.name, self.datastore_type, self.url = workspace, record.name, record.type, record.url
        self.container_name = os.path.basename(record.url)
        self.account_name: str = record.options.get("account_name", record.type.lower())

    @staticmethod
    def get(workspace: Any, datastore_name: str) -> Datastore:
        """Under the azureml shim, one that a program takes for granted, and is no misspelling, starts out empty."""
        stores, name = stores_of(workspace), store_name(datastore_name)
        if name not in stores.names() and not get_close_matches(name, stores.names()) and takes_for_granted():
            folder = stores.folder / name
            hint = "If its files are elsewhere, see `estimators data`."
            warn(f"There was no datastore {name!r}, so it is now the empty folder {folder}. {hint}")
            return Datastore.register_folder(workspace, name, folder, create_if_not_exists=True)
        return Datastore(workspace, datastore_name)

    @staticmethod
    def get_default(workspace: Any) -> Datastore:
        return Datastore(workspace)

    @staticmethod
    def register_folder(
        workspace: Any, datastore_name: str, path: PathLike, overwrite: bool = False, create_if_not_exists: bool = False
    ) -> Datastore:
        folder = find_path(kinds.TEXT.check(path, "path"), Path.cwd())
        record, stores = StoreRecord(store_name(datastore_name), "Local", str(folder)), stores_of(workspace)
        stores.refuse_clash(record, overwrite)
        if not folder.is_dir() and (folder.exists() or not create_if_not_exists):
            raise ConfigurationError(f"{folder} is not a folder.", "Check the path, or pass create_if_not_exists=True.")
        folder.mkdir(parents=True, exist_ok=True)
        stores.add(record, {})
        return Datastore(workspace, record.name)

    @staticmethod
    def register_s3_bucket(
        workspace: Any,
        datastore_name: str,
        bucket_name: str,
        access_key: str | None = None,
        secret_key: str | None = None,
        *,
        session_token: str | None = None,
        endpoint: str | None = None,
        region: str | None = None,
        anonymous: bool = False,
        overwrite: bool = False,
        create_if_not_exists: bool = False,
        skip_validation: bool = False,
    ) -> Datastore:
        """With no keys, AWS's usual variables and files apply. `endpoint` is the URL of another S3 server."""
        options = {"endpoint_url": _endpoint(endpoint), "client_kwargs": region and {"region_name": region}}
        record = _record(datastore_name, "S3", "s3", bucket_name, options | {"anon": anonymous})
        keys = _key_pair(access_key, secret_key) | {"token": session_token}
        return _register(workspace, record, keys, overwrite, create_if_not_exists, skip_validation)

    @staticmethod
    def register_oss_bucket(
        workspace: Any,
        datastore_name: str,
        bucket_name: str,
        endpoint: str,
        access_key: str | None = None,
        secret_key: str | None = None,
        *,
        session_token: str | None = None,
        overwrite: bool = False,
        skip_validation: bool = False,
    ) -> Datastore:
        """The bucket must exist."""
        options = {"endpoint": _endpoint(kinds.TEXT.check(endpoint, "endpoint"))}
        record = _record(datastore_name, "OSS", "oss", bucket_name, options)
        keys = _key_pair(access_key, secret_key) | {"token": session_token}
        return _register(workspace, record, keys, overwrite, False, skip_validation)

    @staticmethod
    def register_azure_blob_container(
        workspace: Any,
        datastore_name: str,
        container_name: str,
        account_name: str,
        sas_token: str | None = None,
        account_key: str | None = None,
        protocol: str | None = None,
        endpoint: str | None = None,
        overwrite: bool = False,
        create_if_not_exists: bool = False,
        skip_validation: bool = False,
        blob_cache_timeout: int | None = None,
        grant_workspace_access: bool = False,
        subscription_id: str | None = None,
        resource_group: str | None = None,
    ) -> Datastore:
        """With no key or token, the container must be public. `endpoint` is a suffix such as core.windows.net."""
        no_effect(blob_cache_timeout=blob_cache_timeout, grant_workspace_access=grant_workspace_access)
        no_effect(subscription_id=subscription_id, resource_group=resource_group)
        kinds.one_of("https").or_none().check(protocol, "protocol")
        account = kinds.TEXT.check(account_name, "account_name")
        host = endpoint and f"{account}.blob.{endpoint}"
        options = {"account_name": account, "account_host": host, "anon": not (sas_token or account_key)}
        record = _record(datastore_name, "AzureBlob", "az", container_name, options)
        keys = {"sas_token": sas_token, "account_key": account_key}
        return _register(workspace, record, keys, overwrite, create_if_not_exists, skip_validation)

    @property
    def is_sas(self) -> bool:
        return "sas_token" in self._stores.keys(self.name)

    def set_as_default(self) -> None:
        self._stores.set_default(self.name)

    def unregister(self) -> None:
        """Forget the datastore and its keys. Its files stay."""
        self._stores.remove(self.name)

    def path(self, path: str | None = None, data_reference_name: str | None = None) -> DataReference:
        return DataReference(self, data_reference_name, path)

    def as_mount(self) -> DataReference:
        return self.path()

    def as_download(self, path_on_compute: str | None = None) -> DataReference:
        return self.path().as_download(path_on_compute)

    def as_upload(self, path_on_compute: str | None = None) -> DataReference:
        return self.path().as_upload(path_on_compute)

    def upload(
        self, src_dir: PathLike, target_path: str | None = None, overwrite: bool = False, show_progress: bool = True
    ) -> DataReference:
        """Copy a folder's files. Without `overwrite`, those that exist are left as they are."""
        return self._upload(files_in_folder(src_dir), target_path, overwrite, show_progress)

    def upload_files(
        self,
        files: Sequence[PathLike],
        relative_root: PathLike | None = None,
        target_path: str | None = None,
        overwrite: bool = False,
        show_progress: bool = True,
    ) -> DataReference:
        """The files are named from `relative_root`, by default the folder that they share."""
        paths = [find_path(text, Path.cwd()) for text in kinds.TEXTS.check(files, "files")]
        shared = os.path.commonpath([str(path.parent) for path in paths] or ["/"])
        root = find_path(os.fspath(relative_root or shared), Path.cwd())
        for path in paths:
            if not path.is_file() or not path.is_relative_to(root):
                raise ConfigurationError(f"files: {path} is not a file in {root}.", "Use upload() for a folder.")
        named = {str(path.relative_to(root)): str(path) for path in paths}
        return self._upload(named, target_path, overwrite, show_progress)

    def download(
        self, target_path: PathLike, prefix: str | None = None, overwrite: bool = False, show_progress: bool = True
    ) -> int:
        """Copy the files whose names start with `prefix`, and return how many were copied."""
        target_path = kinds.TEXT.check(target_path, "target_path")
        start = name_prefix(prefix)
        above = os.path.dirname(start)
        names = [name for name in places.names_at(self.place(above)) if joined(above, name).startswith(start)]
        if prefix and not names:
            raise WorkspaceError(f"No file of the datastore {self.name!r} starts with {prefix!r}.", "Check the prefix.")
        folder = os.path.join(target_path, above)
        wanted = [name for name in names if overwrite or not os.path.lexists(joined(folder, name))]
        if wanted and (root := places.local_root(self.place(above), load_settings().cache, wanted)):
            put_files({name: joined(root, name) for name in wanted}, folder)
        _report("Downloaded", len(names), len(names) - len(wanted), os.fspath(target_path), show_progress)
        return len(wanted)

    def place(self, path: str | None) -> Place:
        return Place(joined(self.url, inner_name(path or "", "The path")), self.name, str(self.workspace.path))

    def to_entry(self) -> DataEntry:
        return DataEntry(datastore=self.name)

    def __repr__(self) -> str:
        return f"Datastore(name={self.name!r}, type={self.datastore_type!r}, url={self.url!r})"

    def _upload(self, files: Mapping[str, str], target: str | None, overwrite: bool, show: bool) -> DataReference:
        place = self.place(target)
        _report("Uploaded", len(files), len(places.send(files, place, overwrite)), place.url, show)
        return self.path(target)


def files_in_folder(src_dir: PathLike) -> dict[str, str]:
    folder = find_path(kinds.TEXT.check(src_dir, "src_dir"), Path.cwd())
    if folder.is_file():
        raise ConfigurationError(f"src_dir {folder} is a file.", "Give a folder, or use upload_files().")
    return files_at(folder, "", "src_dir")


def _report(done: str, total: int, left: int, destination: str, show: bool) -> None:
    if left:
        warn(f"{left} of {total} files exist in {destination}, and are left. Pass overwrite=True to replace them.")
    if show:
        print(f"{done} {total - left} of {total} files to {destination}")


def _endpoint(url: str | None) -> str | None:
    return url and checked_url(url if "://" in url else f"https://{url}")


def _key_pair(access_key: str | None, secret_key: str | None) -> dict[str, str | None]:
    if bool(access_key) != bool(secret_key):
        raise ConfigurationError("access_key and secret_key go together.", "Give both, or neither.")
    return {"key": access_key, "secret": secret_key}


def _record(name: str, kind: str, scheme: str, bucket: str, options: Mapping[str, Any]) -> StoreRecord:
    if not kinds.TEXT.check(bucket, "The bucket's name").replace("-", "").replace(".", "").replace("_", "").isalnum():
        raise ConfigurationError("The name of the bucket or container is not valid.", "Give its name alone, not a URL.")
    return StoreRecord(store_name(name), kind, f"{scheme}://{bucket}", {k: v for k, v in options.items() if v})


def _register(
    workspace: Any, record: StoreRecord, keys: Mapping[str, Any], overwrite: bool, create: bool, skip_validation: bool
) -> Datastore:
    stores, given = stores_of(workspace), {name: str(value) for name, value in keys.items() if value}
    stores.refuse_clash(record, overwrite)
    if create or not skip_validation:
        Remote(record.url, record.options, given).require_bucket(create)
    stores.add(record, given)
    return Datastore(workspace, record.name)
