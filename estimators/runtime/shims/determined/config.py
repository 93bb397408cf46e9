"""An experiment's configuration, checked, with Determined's defaults filled in."""

import re
from typing import Any, Dict, List

from . import hyperparameters
from .fields import (
    REQUIRED,
    FieldError,
    Fields,
    Path,
    anything,
    flag,
    list_of,
    mapping,
    number,
    one_of,
    section,
    text,
    unsupported,
    whole,
    wrong,
)

MOST_TRIALS = 2000
STEPS = (whole(1), REQUIRED)
WARM_START = (unsupported("Load the weights in the script, from a file in context_dir."), None)
LATER_RELEASE = (unsupported("It is from Determined 0.13. Use max_steps and batches_per_step."), None)
HALVING = {"divisor": (number(above=1), 4)}
ADAPTIVE = {**HALVING, "mode": (one_of("aggressive", "standard", "conservative"), "standard")}
ADAPTIVE["max_rungs"] = (whole(1, 30), 5)
BUDGET = {"target_trial_steps": STEPS, "step_budget": (whole(1, 50000), REQUIRED), "train_stragglers": (flag, True)}
SEARCHERS: Dict[str, Fields] = {
    "single": {"max_steps": STEPS},
    "random": {"max_steps": STEPS, "max_trials": (whole(1), REQUIRED)},
    "grid": {"max_steps": STEPS},
    "adaptive_simple": {**ADAPTIVE, "max_steps": STEPS, "max_trials": (whole(1, MOST_TRIALS), REQUIRED)},
    "adaptive": {**ADAPTIVE, **BUDGET, "bracket_rungs": (list_of(whole(1, 30)), None)},
    "async_halving": {**HALVING, **BUDGET, "num_rungs": (whole(1, 30), REQUIRED)},
}
EVERY_SEARCHER: Fields = {
    "name": (anything, None),
    "metric": (text, REQUIRED),
    "smaller_is_better": (flag, True),
    "max_length": LATER_RELEASE,
    "source_trial_id": WARM_START,
    "source_checkpoint_uuid": WARM_START,
}
RESOURCES: Fields = {
    "slots_per_trial": (whole(1), 1),
    "max_slots": (whole(1), None),
    "native_parallel": (flag, False),
    "shm_size": (whole(0), None),
    "weight": (number(above=0), 1),
    "agent_label": (anything, None),
}
OPTIMIZATIONS: Fields = {
    "aggregation_frequency": (whole(1), 1),
    "average_aggregated_gradients": (flag, True),
    "average_training_metrics": (flag, False),
    "gradient_compression": (flag, False),
    "grad_updates_size_file": (text, None),
    "mixed_precision": (one_of("O0", "O1", "O2", "O3"), "O0"),
    "tensor_fusion_threshold": (whole(0), 64),
    "tensor_fusion_cycle_time": (whole(0), 5),
    "auto_tune_tensor_fusion": (flag, False),
}
KEPT: Fields = {
    "type": (text, None),
    "save_experiment_best": (whole(0), 0),
    "save_trial_best": (whole(0), 1),
    "save_trial_latest": (whole(0), 1),
}
PLACES = "host_path container_path checkpoint_path tensorboard_path storage_path propagation hdfs_url hdfs_path user"
BUCKETS = "bucket access_key secret_key endpoint_url"
MOUNT: Fields = {
    "host_path": (text, REQUIRED),
    "container_path": (text, REQUIRED),
    "read_only": (flag, False),
    "propagation": (text, "rprivate"),
}
HIGHER_IS_BETTER = re.compile(r"(?i)(?<![a-z])(acc|accuracy|auc|precision|recall|f1|map|iou)(?![a-z])")


def _searcher(value: Any, path: Path) -> Any:
    name = mapping(value, path).get("name")
    if name in ("pbt", "adaptive_asha"):
        raise FieldError((*path, "name"), f"{name} is not supported", f"Use one of: {', '.join(SEARCHERS)}.", True)
    fields = {**EVERY_SEARCHER, **SEARCHERS[one_of(*SEARCHERS)(name, (*path, "name"))]}
    searcher = section(fields)(value, path)
    if "step_budget" in searcher and searcher["step_budget"] <= searcher["target_trial_steps"]:
        raise FieldError((*path, "step_budget"), "is not above target_trial_steps", "It is for all trials together.")
    return {key: each for key, each in searcher.items() if each is not None}


def _storage(value: Any, path: Path) -> Any:
    """The place is dropped here, so that its keys reach no record."""
    storage = section({**KEPT, **dict.fromkeys(f"{PLACES} {BUCKETS}".split(), (anything, None))})(value, path)
    return {key: storage[key] for key in KEPT}


def _setting(value: Any, path: Path) -> Any:
    if not isinstance(value, str) or "=" not in value[1:]:
        raise wrong(value, path, "NAME=VALUE")
    return value


def _by_device(check: Any, default: Any) -> Any:
    pair = section({"cpu": (check, default), "gpu": (check, default)})
    return lambda value, path: (
        pair(value, path) if isinstance(value, dict) else dict.fromkeys(("cpu", "gpu"), check(value, path))
    )


ENVIRONMENT: Fields = {
    "image": (_by_device(text, None), {}),
    "environment_variables": (_by_device(list_of(_setting), []), {}),
    "force_pull_image": (flag, False),
    "ports": (mapping, None),
    "registry_auth": (unsupported("Run `docker login` for that registry."), None),
}
EXPERIMENT: Fields = {
    "description": (lambda value, path: str(value), None),
    "labels": (lambda value, path: [str(each) for each in list_of(anything)(value, path)], []),
    "data": (mapping, {}),
    "entrypoint": (text, None),
    "searcher": (_searcher, REQUIRED),
    "hyperparameters": (hyperparameters.check, REQUIRED),
    "batches_per_step": (whole(1), 100),
    "scheduling_unit": LATER_RELEASE,
    "max_restarts": (whole(0), 5),
    "min_validation_period": (whole(1), None),
    "min_checkpoint_period": (whole(1), None),
    "checkpoint_policy": (one_of("best", "all", "none"), "best"),
    "checkpoint_storage": (_storage, {}),
    "resources": (section(RESOURCES), {}),
    "optimizations": (section(OPTIMIZATIONS), {}),
    "reproducibility": (section({"experiment_seed": (whole(0, 2**32 - 1), None)}), {}),
    "environment": (section(ENVIRONMENT), {}),
    "bind_mounts": (list_of(section(MOUNT)), []),
    "tensorboard_storage": (lambda value, path: bool(mapping(value, path)), None),
    "data_layer": (lambda value, path: bool(mapping(value, path)), None),
    "security": (unsupported("Kerberos is not available here."), None),
    "debug": (flag, False),
}


def checked(config: Any) -> Dict[str, Any]:
    """`config` is plain data. The result passes this check too."""
    result: Dict[str, Any] = section(EXPERIMENT)(config, ())
    slots, parameters = result["resources"]["slots_per_trial"], result["hyperparameters"]
    if (result["resources"]["max_slots"] or slots) < slots:
        raise FieldError(("resources", "max_slots"), "is below slots_per_trial", "No trial could start. Raise it.")
    if hyperparameters.least_batch_size(parameters) < slots:
        path = ("hyperparameters", hyperparameters.BATCH_SIZE)
        raise FieldError(path, f"is below slots_per_trial, {slots}", "Each slot needs one sample or more.")
    if result["searcher"]["name"] == "grid":
        _check_grid(parameters)
    return result


def _check_grid(parameters: Dict[str, Any]) -> None:
    size = 1
    for name, parameter in parameters.items():
        if "minval" in parameter and not parameter["count"]:
            raise FieldError(("hyperparameters", name, "count"), "is missing", "A grid needs it for each range.")
        size *= hyperparameters.grid_size(parameter)
    if size > MOST_TRIALS:
        raise FieldError(("hyperparameters",), f"make a grid of {size} trials", f"Keep it to {MOST_TRIALS}.")


def surprises(config: Dict[str, Any]) -> List[str]:
    """What a checked configuration asks for that has no effect here, or is likely a mistake."""
    resources, optimizations, environment = (config[key] for key in ("resources", "optimizations", "environment"))
    given = {
        "resources.weight": resources["weight"] != 1,
        "resources.agent_label": resources["agent_label"],
        "optimizations.mixed_precision": optimizations["mixed_precision"] != "O0",
        "optimizations.grad_updates_size_file": optimizations["grad_updates_size_file"],
        "optimizations.aggregation_frequency": optimizations["aggregation_frequency"] > 1,
        "environment.force_pull_image": environment["force_pull_image"],
        "environment.ports": environment["ports"],
        **{key: config[key] for key in ("entrypoint", "tensorboard_storage", "data_layer", "debug")},
    }
    found = [f"{name} has no effect here." for name, is_given in given.items() if is_given]
    if config["checkpoint_storage"]["type"]:
        found.append("checkpoint_storage's place has no effect here: each trial keeps them in outputs/checkpoints.")
    if resources["native_parallel"] and resources["slots_per_trial"] > 1:
        found.append("resources.native_parallel has no effect here: the slots are Horovod's ranks.")
    metric = config["searcher"]["metric"]
    if (
        config["searcher"]["smaller_is_better"]
        and HIGHER_IS_BETTER.search(metric)
        and not re.search("loss|err", metric)
    ):
        found.append(
            f"The searcher ranks a lower {metric} best, because smaller_is_better is true unless it is set. "
            "Set searcher.smaller_is_better to False."
        )
    return found
