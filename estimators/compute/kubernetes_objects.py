"""What a run asks of Kubernetes: an Indexed Job, a headless Service, and a pod through which files come and go."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from estimators.job import Job
from estimators.store.kinds import size_in_bytes
from estimators.store.records import digest

VOLUME, PRIVATE = "/volume", "/etc/estimators/private"
LABEL, CONTAINER = "estimators/run", "main"
# The pod ends by itself when no client has used it for this long.
IDLE = 'trap exit TERM; touch /tmp/used; while [ -n "$(find /tmp/used -mmin -30)" ]; do sleep 10 & wait; done'
Object = dict[str, Any]


def name_of(run_id: str) -> str:
    """Short enough for a pod's host name."""
    return "-".join(
        filter(None, ["est", re.sub(r"[^a-z0-9]+", "-", run_id.lower())[:24].strip("-"), digest(run_id)[:10]])
    )


def user_of(job: Job) -> int:
    return 0 if job.container and job.container.as_root else int((job.compute or {})["run_as_user"])


def service(name: str) -> Object:
    spec = {"clusterIP": "None", "publishNotReadyAddresses": True, "selector": {"job-name": name}}
    return {"apiVersion": "v1", "kind": "Service", "metadata": _metadata(name, name), "spec": spec}


def secret(name: str, files: Mapping[str, str]) -> Object:
    return {"apiVersion": "v1", "kind": "Secret", "metadata": _metadata(name, name), "data": dict(files)}


def indexed_job(name: str, job: Job, image: Mapping[str, str], script: str) -> Object:
    definition, memory = job.compute or {}, {"medium": "Memory"}
    resources = {"cpu": str(job.cores)} if job.cores else {}
    resources |= {"memory": str(size_in_bytes(job.memory))} if job.memory else {}
    resources |= {"nvidia.com/gpu": str(job.gpus or job.ranks_per_node)} if job.gpus != 0 else {}
    pod = _pod(job, image, ["bash", script], resources | definition["pod_resources"])
    shared_memory = memory | ({"sizeLimit": str(size_in_bytes(job.container.shm_size))} if job.container else {})
    pod["volumes"] += [
        {"name": "shm", "emptyDir": shared_memory},
        {"name": "private", "secret": {"secretName": name, "defaultMode": 0o440}},
    ]
    mounts = pod["containers"][0]["volumeMounts"]
    mounts += [{"name": "shm", "mountPath": "/dev/shm"}, {"name": "private", "mountPath": PRIVATE}]
    if user_of(job):
        mounts.append({"name": "private", "mountPath": "/etc/passwd", "subPath": "passwd"})
    template = {"metadata": {"labels": {LABEL: name}}, "spec": pod | {"subdomain": name}}
    spec = {"completionMode": "Indexed", "completions": job.node_count, "parallelism": job.node_count}
    spec |= {"backoffLimit": 0, "template": template}
    return {"apiVersion": "batch/v1", "kind": "Job", "metadata": _metadata(name, name), "spec": spec}


def files_pod(name: str, job: Job, image: Mapping[str, str]) -> Object:
    pod = _pod(job, image, ["bash", "-c", IDLE], {"cpu": "1", "memory": "256Mi"})
    # It requests no CPU, or a job that just fits the cluster would wait for its own helper for ever.
    pod["containers"][0]["resources"]["requests"] = {"cpu": "0", "memory": "32Mi"}
    pod["volumes"].append({"name": "tmp", "emptyDir": {}})
    pod["containers"][0]["volumeMounts"].append({"name": "tmp", "mountPath": "/tmp"})
    pod["terminationGracePeriodSeconds"] = 1
    return {"apiVersion": "v1", "kind": "Pod", "metadata": _metadata(f"{name}-files", f"{name}-files"), "spec": pod}


def _metadata(name: str, label: str) -> Object:
    return {"name": name, "labels": {LABEL: label, "app.kubernetes.io/managed-by": "estimators"}}


def _pod(job: Job, image: Mapping[str, str], command: list[str], resources: Mapping[str, str]) -> Object:
    definition, user = job.compute or {}, user_of(job)
    volume: Object = {"persistentVolumeClaim": {"claimName": definition["volume_claim"]}}
    if definition["host_path"]:
        volume = {"hostPath": {"path": definition["host_path"], "type": "Directory"}}
    container = {
        "name": CONTAINER,
        **image,
        "command": command,
        "resources": {"requests": dict(resources), "limits": dict(resources)},
        "securityContext": {"allowPrivilegeEscalation": False} | ({"capabilities": {"drop": ["ALL"]}} if user else {}),
        "terminationMessagePolicy": "FallbackToLogsOnError",
        "volumeMounts": [{"name": "runs", "mountPath": VOLUME}],
    }
    security = {
        "runAsUser": user,
        "runAsGroup": user,
        "runAsNonRoot": bool(user),
        "seccompProfile": {"type": "RuntimeDefault"},
    }
    security |= {"fsGroup": user, "fsGroupChangePolicy": "OnRootMismatch"} if user else {}
    optional = {
        "serviceAccountName": definition["service_account"],
        "imagePullSecrets": definition["image_pull_secret"] and [{"name": definition["image_pull_secret"]}],
        "nodeSelector": definition["node_selector"],
        "tolerations": [{"key": key, "operator": "Exists"} for key in definition["tolerations"]],
    }
    return {
        "restartPolicy": "Never",
        "automountServiceAccountToken": bool(definition["service_account"]),
        "enableServiceLinks": False,
        "securityContext": security,
        "containers": [container],
        "volumes": [{"name": "runs", **volume}],
    } | {key: value for key, value in optional.items() if value}
