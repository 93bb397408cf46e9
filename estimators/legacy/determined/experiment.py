"""Turn a checked experiment configuration into an estimator and a sweep."""

from __future__ import annotations

import json
import os
import re
import shlex
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from estimators.compute.gpus import fits, visible_cards
from estimators.config.distributed import Mpi
from estimators.config.run_configuration import Resources
from estimators.config.vm_sizes import find_vm_size
from estimators.errors import ConfigurationError, UnsupportedError, warn
from estimators.frameworks.tensorflow import TensorFlow
from estimators.legacy.determined.search import brackets_of
from estimators.planning.placement import find_target
from estimators.runtime.shims.determined.config import surprises
from estimators.store import target_records
from estimators.store.folders import Store
from estimators.store.settings import load_settings
from estimators.store.text_files import read_text
from estimators.tuning.records import Definition
from estimators.tuning.run import HyperDriveRun
from estimators.tuning.submission import submit

SHIM = "determined"
DEFAULT_VERSION = "1.15"
OWN_IMAGE = re.compile(r"determinedai/environments:\S*?tf-(\d+)\.(\d+)")
STARTUP_HOOK = "startup-hook.sh"
# The configuration reaches each trial in one variable.
MOST_BYTES = 60_000


class Script(NamedTuple):
    """`version` is the TensorFlow that the user asked for."""

    source: Path
    name: str
    arguments: Sequence[str]
    version: str | None

    def estimator(self, image: str = "", **parameters: Any) -> TensorFlow:
        """Determined's own images stand for the catalogue's TensorFlow. Any other is used as it is."""
        if image and not OWN_IMAGE.search(image):
            parameters |= {"custom_docker_image": image, "user_managed": True}
        else:
            parameters |= _startup_packages(self.source)
        version = self.version or _version_in(image)
        if version in ("1.10", "1.11", "1.12"):
            raise UnsupportedError(f"Determined's API does not run on TensorFlow {version}.", "Give 1.13 or later.")
        estimator = TensorFlow(self.source, entry_script=self.name, framework_version=version, **parameters)
        estimator.run_config.arguments = list(self.arguments)
        return estimator


def submit_experiment(script: Script, config: dict[str, Any], master: str | None) -> HyperDriveRun:
    resources, searcher = config["resources"], config["searcher"]
    slots = resources["slots_per_trial"]
    if slots > 1 and config["optimizations"]["aggregation_frequency"] > 1:
        hint = "Leave it out, and multiply global_batch_size by it."
        raise UnsupportedError("optimizations.aggregation_frequency is not supported.", hint)
    if len(json.dumps(config)) > MOST_BYTES:
        raise ConfigurationError(f"The configuration is over {MOST_BYTES:,} bytes.", "Put its data in a file.")
    if config["reproducibility"]["experiment_seed"] is None:
        config["reproducibility"] = {"experiment_seed": int(time.time())}
    estimator = _estimator(script, config, _target(master))
    tags = dict.fromkeys(config["labels"]) | ({"description": config["description"]} if config["description"] else {})
    experiment, submission, settings = estimator.script_run_config._submission(tags=tags)
    definition = Definition(
        search="determined",
        options=config,
        metric=searcher["metric"],
        maximize=not searcher["smaller_is_better"],
        max_total_runs=sum(rung.trials for rungs in brackets_of(config) for rung in rungs),
        max_concurrent_runs=resources["max_slots"] and resources["max_slots"] // slots,
    )
    submission = submission._replace(warnings=[*surprises(config), *submission.warnings])
    return submit(experiment, submission, definition, settings)


def _target(master: str | None) -> str | None:
    """The master is never contacted. Its name, or its host's, may be one of our targets'."""
    master = master or os.environ.get("DET_MASTER")
    if not master:
        return None
    settings = load_settings()
    host = re.sub(r"^\w+://(.*@)?|(:\d+)?/*$", "", master)
    if host in ("local", *target_records.names(Store(settings.home))):
        return host
    warn(f"The master {host} is not contacted, and no target has that name. The trials run on {settings.target}.")
    return None


def _estimator(script: Script, config: Mapping[str, Any], target: str | None) -> TensorFlow:
    slots, environment = config["resources"]["slots_per_trial"], config["environment"]
    gpus = _gpus_per_node(script, environment["image"]["gpu"] or "", target, slots)
    per_node, device = min(gpus or slots, slots), "gpu" if gpus else "cpu"
    if slots % per_node:
        raise ConfigurationError(f"slots_per_trial {slots} does not fill nodes of {gpus} GPUs.", "Give a multiple.")
    variables = dict(setting.split("=", 1) for setting in environment["environment_variables"][device])
    estimator = script.estimator(
        environment["image"][device] or "",
        compute_target=target,
        node_count=slots // per_node,
        distributed_training=Mpi(per_node) if slots > 1 else None,
        use_gpu=bool(gpus),
        resources=Resources(gpus=per_node) if gpus else None,
        environment_variables=(_horovod_variables(config["optimizations"]) if slots > 1 else {}) | variables,
        shm_size=config["resources"]["shm_size"] or None,
        max_restarts=config["max_restarts"],
    )
    estimator.run_config.docker.arguments = [_mount(each) for each in config["bind_mounts"]]
    return estimator


def _gpus_per_node(script: Script, image: str, target: str | None, slots: int) -> int:
    """A slot is a GPU where the target has some that fit, and otherwise a process on the CPU."""
    settings = load_settings()
    compute = find_target(target, settings)[1]
    if settings.cpu:
        return 0
    if compute and compute["kind"] != "local":
        return find_vm_size(compute["vm_size"]).gpus if compute.get("vm_size") else 0
    cards = visible_cards()
    usable = len(cards) >= slots and all(fits(script.estimator(image)._entry, card) for card in cards)
    if cards and not usable:
        warn("The trials run on the CPU: this machine's GPUs are too few, or too new for that TensorFlow.")
    return len(cards) if usable else 0


def _horovod_variables(optimizations: Mapping[str, Any]) -> dict[str, Any]:
    if optimizations["auto_tune_tensor_fusion"]:
        return {"HOROVOD_AUTOTUNE": 1}
    return {
        "HOROVOD_FUSION_THRESHOLD": optimizations["tensor_fusion_threshold"] << 20,
        "HOROVOD_CYCLE_TIME": optimizations["tensor_fusion_cycle_time"],
    }


def _mount(mount: Mapping[str, Any]) -> str:
    from estimators.build.engine import mount_option

    if not os.path.isabs(mount["container_path"]):
        message = f"bind_mounts: the relative container_path {mount['container_path']!r} is not supported."
        raise UnsupportedError(message, "Give an absolute path.")
    if not os.path.isabs(mount["host_path"]):
        raise ConfigurationError(
            f"bind_mounts: host_path {mount['host_path']!r} is relative.", "Give an absolute path."
        )
    flags = ["readonly"] if mount["read_only"] else []
    return mount_option(mount["host_path"], mount["container_path"], *flags)


def _version_in(image: str) -> str:
    """The catalogue's first version that is not older than the image's."""
    found = OWN_IMAGE.search(image)
    if not found:
        return DEFAULT_VERSION
    versions = TensorFlow.get_supported_versions()
    wanted = [int(part) for part in found.groups()]
    return next((each for each in versions if [int(part) for part in each.split(".")] >= wanted), versions[-1])


def _startup_packages(source: Path) -> dict[str, Any]:
    """Determined ran the hook in each container. Its `pip install` lines go into the lock here."""
    hook, parameters = source / STARTUP_HOOK, {}
    lines = read_text(hook, STARTUP_HOOK).replace("\\\n", " ").splitlines() if hook.is_file() else []
    packages: list[str] = []
    for line in filter(None, (re.sub(r"(^|\s)#.*", "", each).strip() for each in lines)):
        found = re.fullmatch(r"(?:python3? -m )?pip3? install\s+([^;&|$`]+)", line)
        words = shlex.split(found[1]) if found and line.count('"') % 2 == line.count("'") % 2 == 0 else []
        words = [word for word in words if word not in ("-q", "--quiet", "-U", "--upgrade", "--user")]
        if len(words) == 2 and words[0] in ("-r", "--requirement"):
            parameters["pip_requirements_file"] = words[1]
        elif words and not any(word.startswith("-") for word in words):
            packages += words
        elif not line.startswith("set -"):
            warn(f"{STARTUP_HOOK}: {line.split()[0]} is not run. Only plain `pip install` lines have an effect here.")
    return parameters | {"pip_packages": packages or None}
