"""Ask a host, in one call, what a job needs to know of it."""

from __future__ import annotations

from collections.abc import Mapping
from shlex import quote
from typing import Any

from estimators.compute.remote.scripts import setup_lines
from estimators.compute.remote.shell import Shell
from estimators.config.docker import DEFAULT_SHM_SIZE
from estimators.errors import TargetError, UnsupportedError
from estimators.job import Job

MACHINES = {"x86_64": "linux-64", "aarch64": "linux-aarch64"}
QUESTIONS = {
    "home": 'echo "$HOME"',
    "uid": "id -u",
    "system": "uname -sm",
    "tools": "find / -maxdepth 0 -printf ok && tar --version | grep -o GNU | head -1",
}


def ask(shell: Shell, job: Job, questions: Mapping[str, str], login: bool) -> dict[str, str]:
    """A question that fails has an empty answer. `python` is the job's own, where the user manages it."""
    definition = job.compute or {}
    questions = {**QUESTIONS, **questions}
    for name in ("work_folder", "cache_folder"):
        nearest = f'f={expanded(definition[name], "$HOME")}; until [ -e "$f" ]; do f=$(dirname "$f"); done'
        questions[name] = f'{nearest}; [ -d "$f" -a -w "$f" ] && echo ok'
    for name, path in definition["datastores"].items():
        questions[f"datastore {name}"] = f"[ -e {quote(path)} ] && echo ok"
    lines = ["set +e +o pipefail"]
    if job.interpreter:
        names = ["python", "python3"] if job.interpreter == "python" else [job.interpreter]
        found = " || ".join(f"command -v {_word(name)}" for name in names)
        questions["python"] = "\n".join(["{", *setup_lines(definition["setup"]), ":; } >/dev/null", found])
    lines += [f"( {text}\n) 2>/dev/null; printf '\\0'" for text in questions.values()]
    answers = dict(
        zip(questions, map(str.strip, shell.run("\n".join(lines), login=login, slow=True).split("\0")), strict=False)
    )
    _require_usable(shell, definition, answers)
    return answers


def folders_of(definition: Mapping[str, Any], home: str) -> dict[str, Any]:
    return {name: expanded(definition[f"{name}_folder"], home) for name in ("work", "cache")}


def site_of(definition: Mapping[str, Any], answers: Mapping[str, str]) -> dict[str, Any]:
    platform = MACHINES.get(answers["system"].split()[-1], answers["system"])
    return folders_of(definition, answers["home"]) | {
        "platform": platform,
        "uid": answers["uid"],
        "home": answers["home"],
        "python": answers.get("python"),
    }


def require_python(shell: Shell, job: Job, answers: Mapping[str, str]) -> None:
    if job.interpreter and not answers["python"]:
        raise UnsupportedError(
            f"interpreter_path {job.interpreter!r} is not a program on {shell.name}, after the target's set-up lines.",
            "Give the path of a Python 3.6 or newer there, or let estimators manage the environment.",
        )


def expanded(folder: str, home: str) -> str:
    return (home + folder[1:] if folder.startswith("~/") else folder).rstrip("/")


def _word(path: str) -> str:
    return '"$HOME"' + quote(path[1:]) if path.startswith("~/") else quote(path)


def _require_usable(shell: Shell, definition: Mapping[str, Any], answers: Mapping[str, str]) -> None:
    if not answers["system"].startswith("Linux") or answers["tools"] != "okGNU":
        message = f"{shell.name} is {answers['system']}, or lacks GNU's find and tar."
        raise UnsupportedError(message, "A remote node must be Linux, with bash, coreutils, findutils and tar.")
    for name in ("work_folder", "cache_folder"):
        if not answers[name]:
            message = f"The {name} {definition[name]} cannot be written to on {shell.name}."
            raise TargetError(message, "Give the target a folder that is yours.")
    for name, path in definition["datastores"].items():
        if not answers[f"datastore {name}"]:
            raise TargetError(f"The datastore {name} is not at {path} on {shell.name}.", "Correct the target's path.")


def without_container(job: Job, reason: str, warnings: list[str]) -> Job:
    """The same environment runs on the node itself, unless the job depends on its container."""
    container = job.container
    if container and container.as_root:
        message = f"The job's commands expect root in a throw-away container, and {reason}."
        raise UnsupportedError(message, "To run them on the nodes themselves, as you, pass --on-host.")
    if container and container.is_custom:
        hint = "Use a target with Docker or Kubernetes, or list the packages in place of the image."
        raise UnsupportedError(f"The job has its own image, and {reason}.", hint)
    if container and (container.arguments or container.shm_size != DEFAULT_SHM_SIZE):
        warnings.append(f"shm_size and Docker's arguments have no effect: {reason}.")
    return job._replace(container=None)
