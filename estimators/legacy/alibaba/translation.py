"""Turn a `pai` command into a Job, in the catalogue's TensorFlow 1."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from estimators.config.catalogue import list_versions
from estimators.config.run_configuration import RunConfiguration
from estimators.errors import ConfigurationError, UnsupportedError, nearest_hint
from estimators.job import Job
from estimators.legacy.alibaba import cluster
from estimators.legacy.alibaba.buckets import Buckets, parts_of, places_of
from estimators.legacy.alibaba.command import Setting, read_command
from estimators.legacy.translated import TranslatedJob
from estimators.planning.script import locate_script
from estimators.runs.source_scan import Source
from estimators.runtime.shims.oss import CREATED_VARIABLE
from estimators.store import archives
from estimators.store.settings import Settings
from estimators.store.shipped import shipped
from estimators.store.text_files import find_path, read_text

if TYPE_CHECKING:
    from estimators.legacy.job_files import Options

FOLDERS = ("buckets", "checkpointDir", "summaryDir")
TABLES = ("tables", "outputs", "volumes")
PARAMETERS = ("userDefinedParameters", "hyperParameters")
KNOWN = ("name", "script", "entryFile", "cluster", "gpuRequired", "jobName", "maxTrainingTimeInHour")
# They say who pays and how the platform reaches OSS.
IGNORED = ("project", "arn", "ossHost", "tags", "enableDynamicCluster", "maxHungTimeBeforeGCInSeconds")
ALGORITHM = re.compile(r"(?i)tensorflow(?:1(\d{1,2})\d)?(?:_ext|_cpu|_py3)*")


class AlibabaJob(TranslatedJob):
    def __init__(self, file: Path, options: Options) -> None:
        self._options, self._given = options, places_of(options.buckets)
        self._settings = {key: setting for key, setting in read_command(file).items() if setting.value}
        self._warnings: list[str] = []
        self._check_keys()
        self._groups = self._read_groups()
        name = self._settings["jobName"].value if "jobName" in self._settings else file.stem
        super().__init__(file, name, options.source or options.base, self._configuration())

    def _check_keys(self) -> None:
        known = (*KNOWN, *FOLDERS, *PARAMETERS, *IGNORED)
        for key, setting in self._settings.items():
            if key in TABLES:
                hint = "Export the table to a bucket, and name that in -Dbuckets."
                raise setting.error("names MaxCompute storage, which is not supported", hint, UnsupportedError)
            if key not in known:
                self._warnings.append(f"{setting.label} has no effect here. {nearest_hint(key, known, '')}".rstrip())

    def _read_groups(self) -> list[cluster.Group]:
        gpus = self._settings.get("gpuRequired")
        if "cluster" not in self._settings:
            groups = [cluster.Group("worker", gpu=gpus and cluster.whole_number(gpus))]
        else:
            groups = cluster.read_cluster(self._settings["cluster"])
            if gpus:
                self._warnings.append("-DgpuRequired has no effect beside -Dcluster.")
        if groups[0].gpu is None:
            field = "the worker's gpu in -Dcluster" if "cluster" in self._settings else "-DgpuRequired"
            self._warnings.append(f"The job gets no GPU, though PAI gave one by default. For one, set {field} to 100.")
        return groups

    def _configuration(self) -> RunConfiguration:
        configuration = RunConfiguration()
        configuration.resources = cluster.resources_of(self._groups)
        configuration.docker.use_docker = not self._options.on_host
        configuration.checks.syntax = True  # Scripts of the period may be Python 2.
        python = configuration.environment.python
        python.catalogue_entry, python.use_gpu = f"tensorflow-{self._version()}", bool(configuration.resources.gpus)
        if (hours := self._settings.get("maxTrainingTimeInHour")) and cluster.whole_number(hours):
            configuration.max_run_duration_seconds = 3600 * cluster.whole_number(hours)
        return configuration

    def _version(self) -> str:
        setting = self._settings["name"]
        versions = [each for each in list_versions("tensorflow", shipped("environments")) if each.startswith("1.")]
        match = ALGORITHM.fullmatch(setting.value)
        later = [each for each in versions if match and int(each[2:]) >= int(match[1] or 0)]
        if not match or not later:
            hint = "Give a TensorFlow 1, such as tensorflow1120 or tensorflow1150."
            raise setting.error(f"is {setting.value!r}, which is not supported", hint, UnsupportedError)
        if later[0] != f"1.{match[1]}":
            self._warnings.append(f"{setting.value} runs on TensorFlow {later[0]}, the nearest in the catalogue.")
        return later[0]

    def _freeze(self, settings: Settings) -> tuple[Job, Source, list[str]]:
        """The files are found only now, since a datastore of the job's workspace may hold them."""
        self._buckets = Buckets(self._given, settings)
        script, entry = self._file(self._settings["script"]), self._settings.get("entryFile")
        folder = self._options.source
        if not archives.is_archive(script):
            if folder and script.is_relative_to(folder):
                self.source_directory, self.run_config.script = folder, str(script.relative_to(folder))
            else:
                self.source_directory, self.run_config.script = archives.alone(script), script.name
        elif entry is None:
            raise self._settings["script"].error("is an archive", "Name the file to run in -DentryFile.")
        else:
            with _located(self._settings["script"]):
                self.source_directory = archives.unpacked(script)
            with _located(entry):
                self.run_config.script = locate_script(entry.value, self.source_directory, "the file")
        return super()._freeze(settings)

    def _completed(self, job: Job, source: Source, settings: Settings, warnings: list[str]) -> Job:
        warnings += self._warnings
        flags = [*self._folder_flags(), *self._parameters()]
        for argument in self._options.arguments:
            self._buckets.want(argument)
        self._buckets.want_those_in(source)
        job = self._buckets.bound(job, warnings)
        role = job.roles[0]._replace(arguments=[*map(self._buckets.in_job, [*flags, *self._options.arguments])])
        if checkpoints := self._settings.get("checkpointDir"):
            created = "oss://" + "/".join(parts_of(checkpoints.value))
            job = job._replace(variables={**job.variables, CREATED_VARIABLE: created})
        if "cluster" not in self._settings:
            return job._replace(roles=[role])
        roles, templates = cluster.roles_of(self._groups, role)
        return job._replace(roles=roles, launcher="tasks", templates={**job.templates, **templates})

    def _folder_flags(self) -> Iterator[str]:
        for key in filter(self._settings.__contains__, FOLDERS):
            with _located(self._settings[key]):
                parts = [parts_of(url.strip()) for url in self._settings[key].value.split(",") if url.strip()]
                # Scripts write `checkpointDir + "name"`. Some pass one file as `buckets`.
                urls = [f"oss://{bucket}/{path}" for bucket, path in parts]
                urls = urls if key == "buckets" else [url.rstrip("/") + "/" for url in urls]
                self._buckets.want(",".join(urls))
            yield f"--{key}={','.join(urls)}"

    def _parameters(self) -> Iterator[str]:
        for key in filter(self._settings.__contains__, reversed(PARAMETERS)):
            setting = self._settings[key]
            words = _hyperparameters(self._file(setting)) if key == "hyperParameters" else _words(setting)
            with _located(setting):
                for word in words:
                    self._buckets.want(word)
            yield from words

    def _file(self, setting: Setting) -> Path:
        """What was on the author's disk or among MaxCompute's resources is also looked for by its name, here."""
        if setting.value.startswith("oss://"):
            with _located(setting):
                return self._buckets.fetch(setting.value)
        written, folder = setting.value.removeprefix("file://"), self._options.source or self._options.base
        paths = [find_path(written, folder), folder / re.split(r"[/\\]", written)[-1]]
        if found := next((path for path in paths if path.is_file()), None):
            return found
        raise setting.error(f"names no file, and {folder} has none of that name", "Put the file there.")


@contextmanager
def _located(setting: Setting) -> Iterator[None]:
    try:
        yield
    except ConfigurationError as error:
        raise type(error)(
            f"{setting.file}, line {setting.line}: {setting.label}: {error.message}", error.hint
        ) from None


def _words(setting: Setting) -> list[str]:
    try:
        return shlex.split(setting.value)
    except ValueError:
        raise setting.error("has an unclosed quote", "Close it.") from None


def _hyperparameters(file: Path) -> list[str]:
    flags = []
    for number, line in enumerate(read_text(file, "-DhyperParameters").split("\n"), start=1):
        key, equals, value = (part.strip() for part in line.partition("="))
        if not line.strip() or key.startswith("#"):
            continue
        if not equals or not re.fullmatch(r"[\w.-]+", key):
            raise ConfigurationError(f"-DhyperParameters: {file}, line {number} is not key=value.", "Write it so.")
        is_quoted = len(value) > 1 and value[0] == value[-1] and value[0] in "\"'"
        flags.append(f"--{key.lstrip('-')}={value[1:-1] if is_quoted else value}")
    return flags
