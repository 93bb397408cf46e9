"""The half of a translation that settles where a job runs, and what each node gets."""

from __future__ import annotations

from typing import Any, NamedTuple

from estimators.config.run_configuration import RunConfiguration
from estimators.store import target_records
from estimators.store.folders import Store
from estimators.store.settings import Settings


class Placement(NamedTuple):
    """Named as the fields of a Job."""

    target: str
    compute: dict[str, Any] | None
    cores: int | None
    memory: str | None
    gpus: int | None
    preemptible: bool


def find_target(name: str | None, settings: Settings) -> tuple[str, dict[str, Any] | None]:
    """The name and the definition of a target, by default the one that the settings name."""
    name = name or settings.target
    return ("local", None) if name.lower() == "local" else (name, target_records.read(Store(settings.home), name))


def target_of(configuration: RunConfiguration, settings: Settings) -> tuple[str, dict[str, Any] | None]:
    """As `find_target`. The settings' target gives way only to one that the configuration was given."""
    return find_target(configuration.target if configuration.is_given("target") else None, settings)


def place(configuration: RunConfiguration, settings: Settings, warnings: list[str]) -> Placement:
    """`resources` beats `vm_size`, which beats the target's size. A size gives its GPUs only with use_gpu."""
    name, compute = target_of(configuration, settings)
    kind = compute["kind"] if compute else "local"
    resources, vm_size = configuration.resources, configuration.amlcompute.vm_size
    cores, memory, gpus = resources.cores, resources.memory, resources.gpus
    if vm_size and configuration.is_given("target") and compute is None:
        warnings.append("vm_size has no effect beside compute_target='local'. Give it alone, or give resources.")
        vm_size = None
    if vm_size := vm_size or (compute or {}).get("vm_size"):
        from estimators.config.vm_sizes import find_vm_size

        size = find_vm_size(vm_size)
        cores, memory = cores or size.cores, memory or f"{size.memory_gib:g}g"
        gpus = size.gpus if gpus is None and size.gpus and configuration.environment.python.use_gpu else gpus
    gpus = 0 if gpus is None and not configuration.environment.python.use_gpu else gpus
    if gpus != 0 and settings.cpu:
        warnings.append("The job asks for GPUs, and runs on the CPU because of --cpu or the setting `cpu`.")
        gpus = 0
    preemptible = configuration.amlcompute.vm_priority == "lowpriority"
    if preemptible and kind != "slurm":
        warnings.append(f"vm_priority has no effect on the {kind} target: only Slurm preempts jobs.")
    return Placement(name, compute, cores, memory, gpus, preemptible and kind == "slurm")
