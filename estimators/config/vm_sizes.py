"""What each of Azure's VM sizes gives a node, from environments/vm_sizes.csv."""

from __future__ import annotations

import csv
from typing import NamedTuple

from estimators.errors import UnsupportedError, nearest_hint
from estimators.store.shipped import shipped


class VmSize(NamedTuple):
    name: str
    cores: int
    memory_gib: float
    gpus: int


def vm_sizes() -> list[VmSize]:
    with open(shipped("environments") / "vm_sizes.csv", encoding="utf-8", newline="") as file:
        return [VmSize(name, int(cores), float(gib), int(gpus)) for name, cores, gib, gpus in [*csv.reader(file)][1:]]


def find_vm_size(name: str) -> VmSize:
    """In any letter case, with or without `Standard_`."""
    sizes = {size.name.upper(): size for size in vm_sizes()}
    wanted = "STANDARD_" + name.upper().removeprefix("STANDARD_").removesuffix("_PROMO")
    if wanted not in sizes:
        hint = nearest_hint(wanted, sizes) + " Or give resources=Resources(cores, memory, gpus)."
        raise UnsupportedError(f"vm_size {name!r} is not in the table of sizes.", hint)
    return sizes[wanted]
