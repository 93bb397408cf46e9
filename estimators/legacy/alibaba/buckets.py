"""Say where each `oss://NAME/` is, and bind the folders of it that a job names."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from estimators.data.datastore import Datastore
from estimators.data.on_target import path_there
from estimators.data.places import local_root
from estimators.data.remote import checked_url
from estimators.data.stores import Stores
from estimators.errors import ConfigurationError, nearest_hint
from estimators.job import Binding, Job, Place
from estimators.runs.source_scan import Source
from estimators.runs.workspace import Workspace
from estimators.runtime.file_lists import inner_name, is_under, joined
from estimators.runtime.shims.oss import FOLDERS_VARIABLE, split_url
from estimators.store.settings import Settings
from estimators.store.text_files import find_path

IN_TEXT = re.compile(r"oss://[^,\s]*")
IN_CODE = re.compile(r"oss://([\w-]+)[\w.-]*/([\w./=-]*)")


def places_of(given: Mapping[str, str]) -> dict[str, Place]:
    """From the values of --bucket."""
    places = {}
    for name, where in given.items():
        if not re.fullmatch(r"[\w-]+", name, re.ASCII) or not where:
            raise ConfigurationError(f"--bucket cannot name {name!r}.", "Write NAME=PATH_OR_URL, for oss://NAME/.")
        places[name] = Place(checked_url(where) if "://" in where else str(find_path(where, Path.cwd())))
        if not places[name].is_remote and not os.path.isdir(places[name].url):
            raise ConfigurationError(f"--bucket {name}: {places[name].url} is not a folder.", "Make it first.")
    return places


def parts_of(url: str) -> tuple[str, str]:
    """The bucket, and a key that stays inside it. A slash at the end is kept."""
    if (parts := split_url(url)) is None:
        raise ConfigurationError("a URL is not of the form oss://BUCKET/KEY.", "Put the bucket's name in it.")
    key = inner_name(parts[1], f"a key in oss://{parts[0]}/")
    return parts[0], f"{key}/" if key and parts[1].endswith("/") else key


class Buckets:
    """`want` each folder first. After `bound`, `in_job` turns a URL into a path."""

    def __init__(self, given: Mapping[str, Place], settings: Settings) -> None:
        self._given, self._settings = given, settings
        self._datastores = Stores(settings.home).names()
        self._wanted: dict[str, set[str]] = {name: set() for name in given}
        self._variables: dict[str, str] = {}

    def place(self, bucket: str, key: str = "") -> Place:
        if bucket in self._given:
            return Place(joined(self._given[bucket].url, key.rstrip("/")))
        if bucket.lower() in self._datastores:
            return Datastore(Workspace(path=self._settings.home), bucket).place(key)
        how = f"Pass --bucket {bucket}=PATH_OR_URL, or register a datastore called {bucket}."
        close = nearest_hint(bucket, [*self._given, *self._datastores], "")
        raise ConfigurationError(f"nothing says where oss://{bucket}/ is.", f"{how} {close}".rstrip())

    def fetch(self, url: str) -> Path:
        bucket, key = parts_of(url)
        path = local_root(self.place(bucket, key), self._settings.cache)
        if path is None or not os.path.isfile(path):
            raise ConfigurationError(f"there is no file at {self.place(bucket, key).url}.", "Check the key.")
        return Path(path)

    def want(self, text: str) -> None:
        """The folders of the URLs in a text. A URL that may be a file's brings the folder that it is in."""
        for bucket, key in map(parts_of, IN_TEXT.findall(text)):
            self.place(bucket)
            folder = re.split(r"[*?]", key)[0].rpartition("/")[0]
            self._wanted.setdefault(bucket, set()).add(folder)

    def want_those_in(self, source: Source) -> None:
        """Code also names buckets that it never opens, as a flag's default, so an unknown one is no error."""
        for name in source.files:
            text = (source.root / name).read_text(errors="replace") if name.endswith(".py") else ""
            for match in IN_CODE.finditer(text):
                if (match[1] in self._given or match[1].lower() in self._datastores) and ".." not in match[2]:
                    self.want(match[0])

    def bound(self, job: Job, warnings: list[str]) -> Job:
        """A folder here is mounted whole. What has to be copied is only the folders that are wanted."""
        data: list[Binding] = []
        for bucket, folders in self._wanted.items():
            is_mounted = job.is_local and not self.place(bucket).is_remote
            for folder in [""] if is_mounted or not folders else _outermost(folders):
                variable = self._variables[joined(bucket, folder)] = f"ESTIMATORS_OSS_{len(data)}"
                name = f"oss://{joined(bucket, folder)}/"
                data.append(Binding(variable, [self.place(bucket, folder)], "mount", name, writable=True))
        if copied := [str(each.name) for each in data if _is_copied(each, job)]:
            warnings.append(
                f"The job works on a copy of {', '.join(copied)}. New and changed files are sent back when it ends. "
                "A file that it removes or renames stays in the bucket."
            )
        variables = {**job.variables, FOLDERS_VARIABLE: json.dumps(self._variables)}
        return job._replace(data=[*job.data, *data], variables=variables, shims=[*job.shims, "oss"])

    def in_job(self, text: str) -> str:
        def as_path(match: re.Match[str]) -> str:
            whole = "/".join(parts_of(match[0]))
            prefix = next(each for each in self._variables if is_under(whole, each))
            return f"${{{self._variables[prefix]}}}{whole[len(prefix) :]}"

        return IN_TEXT.sub(as_path, text)


def _is_copied(binding: Binding, job: Job) -> bool:
    return not path_there(binding, job.compute) and (binding.places[0].is_remote or not job.is_local)


def _outermost(folders: Iterable[str]) -> list[str]:
    """Two copies of one file would each hide what was written to the other."""
    kept: list[str] = []
    for folder in sorted(folders, key=lambda each: (len(each), each)):
        if not any(is_under(folder, outer) for outer in kept):
            kept.append(folder)
    return kept
