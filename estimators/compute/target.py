"""What every compute target does for one run."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

from estimators.job import Job
from estimators.launch.mpi import LAUNCHER_PREFIXES, MpiBuild
from estimators.launch.mpi import variables as mpi_variables

# Old builds miscompute on some processors without the client's BLAS settings.
FROM_CLIENT = ("OPENBLAS_", "MKL_", "OMP_NUM_THREADS")
# In the run's folder. It says what a target's `send` is waiting for.
HELD_UP_FILE = "held-up"


class Prepared(NamedTuple):
    """What only a solve, a build or an allocation can tell. With no `image`, the job runs on the host.

    A `baked` prefix is in the image.
    """

    python: str
    cores: int
    prefix: str | None = None
    variables: Mapping[str, str] = {}
    mpi: MpiBuild | None = None
    image: str | None = None
    image_id: str | None = None
    image_path: str = ""
    rootless: bool = False
    ports: Mapping[str, object] = {}
    warnings: Sequence[str] = ()
    baked: bool = False

    def launcher_variables(self, job: Job, has_agents: bool) -> dict[str, str]:
        """For the launcher and all below it. The user's own variables reach the ranks by file."""
        variables = {"PYTHONUNBUFFERED": "1", **self.variables}
        if self.prefix:
            variables |= {"CONDA_PREFIX": self.prefix, "PYTHONNOUSERSITE": "1"}
            has_own_cuda = job.container and job.container.is_custom and not (job.packages and job.packages.gpu)
            if job.gpus != 0 and not has_own_cuda:
                # Wheels from PyPI do not know that conda's CUDA is in the prefix.
                variables |= {"LD_LIBRARY_PATH": f"{self.prefix}/lib", "CUDA_PATH": self.prefix}
        if self.mpi and not (has_agents and job.launcher == "mpi"):
            variables |= mpi_variables(self.mpi, crowded=job.world_size > self.cores)
        return variables | {name: value for name, value in job.variables.items() if name.startswith(LAUNCHER_PREFIXES)}


class Request(NamedTuple):
    """One target's own commands. `files` go in the run's folder; `container` names what is started.

    `others` are the commands of the nodes after the first, and `after` is run once they have all ended.
    """

    command: Sequence[str]
    variables: Mapping[str, str]
    files: Mapping[str, str]
    launch: Mapping[str, Any]
    container: str | None = None
    unset: Sequence[str] = ()
    others: Sequence[Sequence[str]] = ()
    network: str | None = None
    after: Sequence[str] = ()


class Sighting(NamedTuple):
    """What the last poll saw. A job that `waits` for something has not started yet."""

    waits: str | None = None
    notice: str | None = None
    started: float | None = None


class Target(Protocol):
    # How long past their grace the ranks' end may take to show here.
    patience: float
    sighting: Sighting

    def check(self, job: Job) -> tuple[Job, list[str]]:
        """Quickly refuse what cannot run here. Return the job as it will run, and warnings."""

    def wait_for_turn(self, job: Job) -> Iterator[str]:
        """Yield what the job is waiting for, until machines that have no scheduler have room for it."""

    def prepare(self, job: Job) -> Prepared:
        """Make the environment and the image, printing progress. Safe to kill and to repeat."""

    def preview(self, job: Job) -> Prepared:
        """As `prepare`, with no Docker, network or write. What is unknown is in angle brackets."""

    def request(self, job: Job, prepared: Prepared) -> Request:
        """Starts and writes nothing."""

    def send(self, job: Job, prepared: Prepared, request: Request) -> None:
        """Give each node its working folder and the job's inputs. Safe to kill and to repeat."""

    def start(self, request: Request) -> None:
        """Start the job so that it outlives this process. Does nothing if it was started before."""

    def poll(self, request: Request) -> str | None:
        """None while the launcher runs; afterwards, whatever is known of how it ended."""

    def post(self, name: str) -> None:
        """Touch a file in the run's folder, wherever the nodes see that."""

    def stop(self, request: Request | None) -> None:
        """Kill and remove all that the run started, even in a process that is gone."""

    def collect(self, job: Job) -> list[str]:
        """Move the kept folders into the run's folder, and return warnings. Safe to repeat."""
