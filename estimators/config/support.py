"""Refuse, or warn of, what a catalogue entry cannot do, naming the nearest entry that can."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from estimators.config.catalogue import Entry
from estimators.config.packages import Package, is_direct, parse_all
from estimators.errors import UnsupportedError

LAUNCHER_WORDS = {
    "mpi": "Mpi(...)",
    "parameter_server": "ParameterServer(...)",
    "multi_worker": "ParameterServer(worker_count=..., parameter_server_count=0)",
    "gloo": "Gloo()",
    "nccl": "Nccl()",
}
# What Horovod's last release, 0.28.1, works with.
HOROVOD_LIMITS = {"tensorflow": "<2.16", "keras": "<3", "torch": "<2.1"}


def launcher_name(communicator: str, servers: int) -> str | None:
    """The word that an entry's `launchers` has for a communicator."""
    if communicator == "ParameterServer":
        return "parameter_server" if servers else "multi_worker"
    return None if communicator == "None" else communicator.lower()


def require_launcher(
    entry: Entry, launcher: str | None, parameter: str, conda: Sequence[str], pip: Sequence[str]
) -> None:
    if launcher is None or launcher in entry.launchers:
        return
    own = set(parse_all(conda, pip)) - set(parse_all(*entry.packages(gpu=False)))
    if launcher == "mpi" and any(package.name in ("horovod", "mpi4py") for package in own):
        return
    what = "with MPI or Horovod" if launcher == "mpi" else f"as {LAUNCHER_WORDS[launcher]}"
    raise UnsupportedError(f"{parameter}: {entry.name} cannot run {what}.", _alternatives(entry, launcher))


def _alternatives(entry: Entry, launcher: str) -> str:
    nearest = next((other for other in entry.siblings() if launcher in other.launchers), None)
    advice = [f"The nearest entry that can is {nearest.name}: give {nearest.parameters}."] if nearest else []
    if entry.launchers:
        advice.append(f"{entry.name} takes {' or '.join(LAUNCHER_WORDS[name] for name in entry.launchers)}.")
    return " ".join(advice) or "Run one process."


def too_new_for_horovod(packages: Iterable[Package]) -> list[Package]:
    return [each for each in packages if not each.allows(HOROVOD_LIMITS.get(each.identity, ""))]


def horovod_obstacle(conda: Sequence[str], pip: Sequence[str]) -> Package | None:
    """The package for which a released Horovod would be of no use, if the pins show one."""
    packages = parse_all(conda, pip)
    if not any(each.name == "horovod" and each.text in pip and not is_direct(each.text) for each in packages):
        return None
    too_new = too_new_for_horovod(packages)
    usable = [each for each in packages if each.identity in ("tensorflow", "torch", "mxnet") and each not in too_new]
    return too_new[0] if too_new and not usable else None


def require_horovod(entry: Entry | None, conda: Sequence[str], pip: Sequence[str]) -> None:
    if obstacle := horovod_obstacle(conda, pip):
        hint = f"Pin '{obstacle.name}{HOROVOD_LIMITS[obstacle.identity]}', or run without Horovod."
        if entry and "mpi" not in entry.launchers:
            hint = _alternatives(entry, "mpi")
        raise UnsupportedError(f"No release of Horovod works with {obstacle.text}.", hint)


def launch_warnings(communicator: str, gpu: bool, conda: Sequence[str], pip: Sequence[str]) -> list[str]:
    """These are not refusals, because it is the script that chooses a backend and a device."""
    if communicator == "Nccl" and not gpu:
        return ["NCCL needs GPUs, and the job has none. Give use_gpu=True, or use Gloo and pass 'gloo' to torch."]
    compiles_horovod = any(each.name == "horovod" for each in parse_all([], pip))
    if communicator == "Mpi" and gpu and compiles_horovod:
        frameworks = {each.identity for each in parse_all(conda, pip)} & {"tensorflow", "torch"}
        if frameworks == {"torch"}:
            return [
                "Horovod is compiled without CUDA, so it refuses PyTorch's GPU tensors. "
                "To train on GPUs, give distributed_training=Nccl() and use torch.distributed."
            ]
    return []


def require_gpu_builds(entry: Entry) -> None:
    if entry.gpu.unavailable:
        nearest = next((other for other in entry.siblings() if not other.gpu.unavailable), None)
        advice = f"The nearest entry that has them is {nearest.name}: give {nearest.parameters}. " if nearest else ""
        message = f"use_gpu: {entry.name} has no GPU builds. {entry.gpu.unavailable}"
        raise UnsupportedError(message, f"{advice}To run on the CPU, pass --cpu or set ESTIMATORS_CPU=1.")
