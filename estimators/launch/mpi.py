"""Start ranks on one node with the environment's own mpirun, needing no option from the user."""

from __future__ import annotations

import re
from typing import NamedTuple

# The user's variables with these beginnings configure the launcher too, not only the ranks.
LAUNCHER_PREFIXES = ("OMPI_", "PRTE_", "PMIX_", "HYDRA_", "MPICH_", "I_MPI_", "UCX_", "HWLOC_")


class MpiBuild(NamedTuple):
    """`open_mpi` is Open MPI's major version, or 0 for MPICH and its kin."""

    mpirun: str
    open_mpi: int

    @staticmethod
    def from_banner(mpirun: str, banner: str) -> MpiBuild:
        """Read the output of `mpirun --version`."""
        match = re.search(r"\((?:Open MPI|OpenRTE)\) (\d+)", banner)
        return MpiBuild(mpirun, int(match[1]) if match else 0)


def command(build: MpiBuild, ranks: int) -> list[str]:
    # Unbound, because the thread limits share out the cores, and two runs would bind to the same ones.
    options = ["--allow-run-as-root", "--oversubscribe", "--bind-to", "none"] if build.open_mpi else []
    return [build.mpirun, *options, "-n", str(ranks)]


def variables(build: MpiBuild, crowded: bool) -> dict[str, str]:
    """Variables and not flags, so that the user's can replace them, and a lone process has them too."""
    if not build.open_mpi:
        return {}
    # Shared memory is all that one node needs; probing for other transports costs a second.
    parameters = {"pml": "ob1", "btl": "self,sm", "btl_sm_single_copy_mechanism": "none"}
    if build.open_mpi < 5:
        parameters = {
            "pml": "ob1",
            "btl": "self,vader",
            "btl_vader_single_copy_mechanism": "none",  # Docker forbids cross-memory attach.
            "plm": "isolated",  # Otherwise it refuses to start without ssh.
            "odls_base_sigkill_timeout": "0",  # Otherwise every failed job takes 2 s longer.
        }
    if crowded:
        parameters["mpi_yield_when_idle"] = "1"
    return {f"OMPI_MCA_{name}": value for name, value in parameters.items()}
