"""What a job asks of Slurm: sbatch's options, the batch script, and the script of each node."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from shlex import quote, split
from typing import Any

from estimators.compute.remote.scripts import setup_lines
from estimators.errors import ConfigurationError
from estimators.job import Job
from estimators.runtime.gang.folder import PAUSED, GangFolder
from estimators.store.kinds import size_in_bytes

RIVALS = re.compile(r"-[NnoeaWHD].*|--(nodes|ntasks(-per-\w+)?|output|error|array|wrap|wait|hold|chdir)(=.*)?")
# For unpacking, and for the ranks to stop in.
SPARE_MINUTES = 3
DEFAULT_LIMIT_SECONDS = 30 * 86400
# A profile's filters would hide the job from squeue and scancel, and these of sbatch are as the rival options.
PLAIN_COMMANDS = "unset ${!SQUEUE_@} ${!SCANCEL_@} ${!SINFO_@} SBATCH_WAIT SBATCH_ARRAY_INX SBATCH_ERROR"


def is_resumable(job: Job) -> bool:
    return bool(job.preemptible or (job.compute or {})["requeue"])


def options(job: Job, limits: Mapping[str, int | None]) -> list[str]:
    """`limits` are the partitions' longest times, in minutes. The target's own options come last, and so win."""
    definition: Mapping[str, Any] = job.compute or {}
    texts = [*definition["options"], *(definition["preemptible"] if job.preemptible else ())]
    own = [word for text in texts for word in _words(text)]
    if rival := next((word for word in own if RIVALS.fullmatch(word)), None):
        hint = "Leave it out: node_count and the job's launcher decide that."
        raise ConfigurationError(f"The option {rival} of the target {job.target} cannot be passed to sbatch.", hint)
    chosen = [f"--nodes={job.node_count}", "--ntasks-per-node=1", f"--cpus-per-task={job.cores or job.ranks_per_node}"]
    if job.memory and not _has(own, "--mem"):
        chosen.append(f"--mem={math.ceil(size_in_bytes(job.memory) / 2**20)}M")
    if job.gpus != 0 and not _has(own, "--gres", "--gpus", "-G"):
        chosen.append(f"--gres=gpu:{job.gpus or job.ranks_per_node}")
    chosen += [f"--{name}={definition[name]}" for name in ("partition", "account", "qos", "time") if definition[name]]
    if not definition["time"] and job.time_limit and job.time_limit < DEFAULT_LIMIT_SECONDS:
        # A job that asks for more than its partition allows would wait for ever.
        longest = max(limits.get(name) or math.inf for name in (partition_of([*chosen, *own]) or "*").split(","))
        chosen.append(f"--time={min(math.ceil(job.time_limit / 60) + SPARE_MINUTES, longest)}")
    return [*chosen, "--requeue" if is_resumable(job) else "--no-requeue", *own]


def partition_of(words: Sequence[str]) -> str | None:
    found = re.findall(r"(?:^| )(?:--partition[= ]|-p ?)(\S+)", " ".join(words))
    return found[-1] if found else None


def minutes(text: str) -> int | None:
    """Of a time as sinfo prints it; None for no limit."""
    match = re.fullmatch(r"(?:(\d+)-)?(?:(\d+):)?(\d+):\d+", text)
    return int(match[1] or 0) * 1440 + int(match[2] or 0) * 60 + int(match[3]) if match else None


def refusal_of(trial: str) -> str:
    """A script that prints why `sbatch --test-only` refuses a job.

    A submit limit is no refusal while the user has jobs, whose end makes room. Otherwise it is a closed account's.
    """
    return f"""{PLAIN_COMMANDS}; try() {{ said=$({trial} --wrap=true 2>&1); }}
        has_room_soon() {{ [ -n "$(squeue -h -u "$(id -u)")" ] || try; }}
        try || {{ [[ $said = *SubmitJob* ]] && has_room_soon; }} || echo "$said"
    """


def submitting(sbatch: str, run: GangFolder) -> str:
    """A script that prints the job's id, and submits the job only if no earlier call has.

    A dropped connection does not end it. A busy controller may take a job and let sbatch time out.
    """
    pid, tried = quote(run.launcher_pid), quote(f"{run.launcher_pid}.tried")
    states = "all" if run.attempt == 1 else "PD,CF,R,S"  # The attempts' jobs have one name.
    taken = f'squeue -h -t {states} -u "$(id -u)" -n {run.id} -o %i'
    return f"""submit() {{
          if [ -e {tried} ]; then found=$({taken}) || return; ! grep -x '[0-9]\\+' <<< "$found" || return 0; fi
          : > {tried}; {sbatch}
        }}
        if (set -C; : > {pid}) 2>/dev/null; then
          said=$(submit) || {{ rm {pid}; echo "$said" >&2; exit 1; }}; echo "$said" > {pid}
        fi
        for _ in $(seq 240); do [ -s {pid} ] && break; sleep 0.5; done; cat {pid}"""


def batch_script(job: Job, run: GangFolder) -> str:
    definition: Mapping[str, Any] = job.compute or {}
    lines = [
        "#!/bin/bash -l" if definition["setup"] else "#!/bin/bash",
        f"run={quote(run.path)}",
        *setup_lines(definition["setup"]),
        PLAIN_COMMANDS,
    ]
    if definition["requeue"]:
        lines += [
            "# The agents stop the ranks shortly before the time limit: by two minutes, or by half of a short one.",
            'if [[ $(squeue -h -j "$SLURM_JOB_ID" -o %L) =~ ^(([0-9]+)-)?(([0-9]+):)?([0-9]+):([0-9]+)$ ]]; then',
            '  part=("${BASH_REMATCH[@]}"); hours=$(( 10#0${part[2]} * 24 + 10#0${part[4]} ))',
            "  left=$(( (hours * 60 + 10#${part[5]}) * 60 + 10#${part[6]} ))",
            "  export ESTIMATORS_PAUSE_AT=$(( $(date +%s) + left - (left > 240 ? 120 : left / 2) ))",
            "fi",
        ]
    step = '--nodes="$SLURM_JOB_NUM_NODES" --ntasks="$SLURM_JOB_NUM_NODES" --cpu-bind=none --mpi=none --export=ALL'
    lines += [
        "export ESTIMATORS_LEADER=$(scontrol show hostnames | head -1)",
        "# With no size of its own, the step has all the job's cores: under --exclusive, the whole node's.",
        "unset SRUN_CPUS_PER_TASK SLURM_CPUS_PER_TASK SLURM_TRES_PER_TASK",
        "# On a node that is cut off, srun never hears of the other nodes' ends, and scancel cannot reach it.",
        'ended="$run/ranks/end$(cat "$run/mark")"',
        "# The client may have removed the folder already. Looking twice tells that from a disk's hiccup.",
        'is_over() { [ -e "$ended" ] || [ -d "${run%/*}" -a ! -e "$run/mark" ]; }',
        "(until is_over && sleep 20 && is_over; do sleep 2; done; pkill -KILL -P $$ -x srun) &>/dev/null & guard=$!",
        f'srun --quiet {step} --kill-on-bad-exit=0 --wait=0 bash "$run/node.sh"; status=$?',
        "kill $guard 2>/dev/null",
    ]
    if is_resumable(job):
        lines += [
            "# A job that someone has canceled is no longer RUNNING, and stays canceled.",
            f'if [ $status = {PAUSED} ] && [ "$(squeue -h -j "$SLURM_JOB_ID" -o %T)" = RUNNING ]; then',
            "  trap '' TERM",
            '  scontrol requeue "$SLURM_JOB_ID" && scontrol update JobId="$SLURM_JOB_ID" StartTime=now',
            "fi",
        ]
    return "\n".join([*lines, "exit $status", ""])


def node_script(run: GangFolder, own: str, prefix: str | None, archive: str | None, agent: str) -> str:
    """`own` is the user's folder on the node's disk."""
    lines = [
        f"run={quote(run.path)} own={quote(own)} node=$SLURM_NODEID; scratch=$own/runs/{run.id}",
        "# The other nodes would wait for one that cannot start.",
        """fail() { echo "$(uname -n): $1" >&2; scancel "$SLURM_JOB_ID.$SLURM_STEP_ID"; exit 1; }""",
        'mkdir -p -m 700 "$own" && [ -O "$own" -a ! -L "$own" ] || fail "$own is not yours: give another node_folder"',
        """trap : TERM; trap 'chmod -R u+rwX "$scratch"; rm -rf "$scratch"' EXIT""",
        'rm -rf "$scratch"; mkdir -p "$scratch"',
        'tar -xf "$run/runtime.tar" -C "$scratch" || fail "cannot unpack in $own"',
    ]
    if prefix:
        lines += [
            f"env={quote(prefix)}",
            'if [ ! -e "$env/bin/python" ]; then',
            f'  mkdir "$scratch/env" && tar -xzf {quote(str(archive))} -C "$scratch/env" --no-same-owner ||',
            '    fail "the environment does not fit in $own: give another node_folder"',
            '  touch "$scratch/env/.whole"',
            '  mkdir -p "${env%/*}"; [ -e "$env/bin/python" ] || rm -rf "$env"',
            '  mv -T "$scratch/env" "$env" 2>/dev/null',
            'elif [ -z "$(find "$env/.whole" -mtime -1 2>/dev/null)" ]; then',
            "  # A cleaner of old files may have taken those that no job has read lately.",
            f'  tar -xzf {quote(str(archive))} -C "$env" --no-same-owner --skip-old-files && touch "$env/.whole"',
            "fi",
        ]
    lines += [
        f'cd "$scratch/runtime" && {agent} "$SLURM_LAUNCH_NODE_IPADDR" "$ESTIMATORS_LEADER"; status=$?',
        f'[ $status = 0 -o $status = {PAUSED} -o -e "$run/ranks/started$(cat "$run/mark")" ] ||',
        '  fail "the agent could not start"',
        "exit $status",
    ]
    return "\n".join([*lines, ""])


def _words(option: str) -> list[str]:
    """`--comment=a b` is one word, and `-C a100` two."""
    return [option] if re.match(r"--[\w-]+=", option) else split(option)


def _has(words: Sequence[str], *beginnings: str) -> bool:
    return any(word.startswith(beginnings) for word in words)
