"""Turn an OpenPAI job into a Job: a node for each task, in a throw-away root container."""

from __future__ import annotations

import math
import re
from pathlib import Path
from typing import TYPE_CHECKING

from estimators.config.python_section import DEFAULT_ENTRY
from estimators.config.run_configuration import Resources, RunConfiguration
from estimators.errors import ConfigurationError, UnsupportedError
from estimators.job import Binding, Job, Role
from estimators.legacy.openpai import variables
from estimators.legacy.openpai.description import TaskRole
from estimators.legacy.openpai.reading import read_job_file
from estimators.legacy.translated import TranslatedJob
from estimators.planning.placement import target_of
from estimators.planning.secrets import looks_secret
from estimators.runs.source_scan import Source
from estimators.runtime.shims.openpai_task import IMAGE_AS_GIVEN, secret_mark
from estimators.store.kinds import size_in_bytes
from estimators.store.settings import Settings

if TYPE_CHECKING:
    from estimators.legacy.job_files import Options

EXAMPLE_IMAGE = re.compile(r"(?:docker\.io/)?(?:openpai/)?pai\.example\.([\w.-]+)(?::[\w.-]+)?")
ENTRIES = {
    "keras.tensorflow": "keras-tensorflow-2.2.4",
    "keras.cntk": "keras-cntk-2.2.4",
    "chainer": "chainer-5.1.0",
    "tensorflow": "tensorflow-1.13",
}
FOLDER_VARIABLES = {"dataDir": "PAI_DATA_DIR", "outputDir": "PAI_OUTPUT_DIR", "codeDir": "PAI_CODE_DIR"}
DEFAULT_FS = "$PAI_DEFAULT_FS_URI"
LAUNCHER = 'exec python -I "$ESTIMATORS_RUN_FOLDER/runtime/estimators/shims/openpai_task.py"'
MOST_TASKS, MOST_PORTS = 256, 1000


class OpenPaiJob(TranslatedJob):
    def __init__(self, file: Path, options: Options) -> None:
        if options.arguments:
            raise ConfigurationError("An OpenPAI job takes no further arguments.", "Put them in its command.")
        self.description = job = read_job_file(file)
        if self._tasks > MOST_TASKS or sum(role.tasks * variables.free_ports(role) for role in job.roles) > MOST_PORTS:
            message = f"{file} asks for more than {MOST_TASKS} tasks or {MOST_PORTS} ports, which is not supported."
            raise UnsupportedError(message, "Ask for fewer.")
        example = EXAMPLE_IMAGE.fullmatch(job.image)
        self._entry = ENTRIES.get(example[1]) if example else None
        super().__init__(file, job.name, options.source or options.base, self._configuration(options.on_host))
        self.secret_values = dict(job.secrets)

    @property
    def _tasks(self) -> int:
        return sum(role.tasks for role in self.description.roles)

    def _configuration(self, on_host: bool) -> RunConfiguration:
        job = self.description
        configuration = RunConfiguration(command="\n".join(role.script for role in job.roles))
        configuration.max_restarts = job.retries
        configuration.docker.use_docker = not on_host
        python, docker = configuration.environment.python, configuration.environment.docker
        # Beside an image of the user's, which may have no Python 3, the entry only runs the rank wrapper.
        python.catalogue_entry = self._entry or DEFAULT_ENTRY
        python.use_gpu = bool(self._entry) and any(role.gpus for role in job.roles)
        if not on_host:
            configuration.docker.shm_size = f"{max(role.shm_mb for role in job.roles)}m"
        if not self._entry:
            docker.base_image = job.image
            if job.login:
                registry = docker.base_image_registry
                registry.username, registry.password = job.login.username, job.login.password
                # OpenPAI logged in to this address, and left the image's name alone.
                host = re.sub(r"^https?://|/.*", "", job.login.address or "")
                registry.address = host if job.image.startswith(f"{host}/") else None
        return configuration

    def _freeze(self, settings: Settings) -> tuple[Job, Source, list[str]]:
        """Nodes are all alike, so each is fit for the largest task; where hosts are few, for several."""
        _, compute = target_of(self.run_config, settings)
        hosts = compute.get("hosts") if compute else None
        self._nodes = min(self._tasks, len(hosts)) if hosts else self._tasks
        share, roles = math.ceil(self._tasks / self._nodes), self.description.roles
        cores, memory, gpus = (share * max(each) for each in zip(*map(_resources, roles), strict=True))
        self.run_config.resources = Resources(cores, f"{memory}m", gpus)
        return super()._freeze(settings)

    def _completed(self, job: Job, source: Source, settings: Settings, warnings: list[str]) -> Job:
        described = self.description
        warnings += described.warnings
        warnings += [
            f"jobEnvs.{name} looks like a secret, and is stored with the run as plain text. Use v2's `secrets`."
            for name, text in described.variables.items()
            if looks_secret(name, text)
        ]
        if self._entry:
            warnings.append(
                f"The catalogue's {self._entry} stands in for {described.image}. "
                "The scripts and data that were in that image must be in the source folder."
            )
        roles = [_as_given(role, job) for role in described.roles]
        data, folders = self._folders(source, settings, warnings)
        used = [name for name in described.secrets if any(secret_mark(name) in role.script for role in roles)]
        return job._replace(
            roles=[_role(role) for role in roles],
            launcher="tasks",
            node_count=self._nodes,
            container=job.container and job.container._replace(as_root=True),
            variables={**job.variables, **folders, IMAGE_AS_GIVEN: str(int(not self._entry)), **described.variables},
            templates={**job.templates, **variables.of_job(described.name, roles)},
            secrets={name: name for name in used},
            data=data,
        )

    def _folders(self, source: Source, settings: Settings, warnings: list[str]) -> tuple[list[Binding], dict[str, str]]:
        """There is no HDFS. A folder on the cluster's own file system is that folder of the default datastore."""
        data, texts = [], {}
        for key, folder in self.description.folders.items():
            if key == "codeDir" and folder:
                texts["PAI_CODE_DIR"] = name = folder.rstrip("/").rpartition("/")[2]
                if not source.holds(name):
                    warnings.append(f"codeDir is not fetched, and {source.root} has no folder {name!r} in its place.")
            elif folder.startswith(DEFAULT_FS):
                data.append(_on_default_datastore(key, folder.removeprefix(DEFAULT_FS), settings, warnings))
            elif folder:
                texts[FOLDER_VARIABLES[key]] = folder
                if "://" in folder:
                    warnings.append(f"{key} is only text to the job: nothing is fetched from it or sent to it.")
        return data, texts


def _on_default_datastore(key: str, path: str, settings: Settings, warnings: list[str]) -> Binding:
    from estimators.data.datastore import Datastore
    from estimators.runs.workspace import Workspace

    place = Datastore(Workspace(path=settings.home)).place(path)
    if key == "dataDir" and not place.is_remote and not Path(place.url).exists():
        warnings.append(f"dataDir is {place.url}, which does not exist, so the job gets an empty folder there.")
    return Binding(FOLDER_VARIABLES[key], [place], "mount", key, writable=True)


def _resources(role: TaskRole) -> tuple[int, int, int]:
    return role.cores, role.memory_mb, role.gpus


def _as_given(role: TaskRole, job: Job) -> TaskRole:
    """The variables say what a task has, which may be less than it asked for."""
    granted = (job.cores or role.cores, size_in_bytes(job.memory) >> 20, job.gpus or 0)
    cores, memory_mb, gpus = map(min, _resources(role), granted)
    return role._replace(cores=cores, memory_mb=memory_mb, gpus=gpus)


def _role(role: TaskRole) -> Role:
    end = "END_OF_TASK"
    while end in role.script:
        end += "_"
    return Role(
        role.name,
        role.tasks,
        shell_text=f"{LAUNCHER} <<'{end}'\n{role.script}\n{end}",
        min_failed=role.min_failed,
        min_succeeded=role.min_succeeded,
        retries=role.retries,
        ports=variables.free_ports(role),
        templates=variables.of_role(role),
    )
