"""Read from Kubernetes' objects why a pod has not started, or how it ended."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from estimators.compute.kubernetes_api import FORBIDDEN, NOT_FOUND, Namespace
from estimators.compute.kubernetes_objects import LABEL
from estimators.compute.remote.attempt import State

NO_IMAGE = ("ErrImageNeverPull", "ImagePullBackOff")
HOPELESS = (*NO_IMAGE, "InvalidImageName", "CreateContainerConfigError", "CreateContainerError")


def job_state(namespace: Namespace, name: str) -> State:
    job = namespace.attempt(NOT_FOUND, "read", "job", name)
    if job is None:
        return State(ended=f"The Job {name} was deleted from outside the run.")
    pods = namespace.call("list", "pod", label_selector=f"{LABEL}={name}")["items"]
    states = [pod_state(namespace, pod) for pod in pods]
    conditions = {each["type"]: each for each in job["status"].get("conditions", ()) if each["status"] == "True"}
    if over := conditions.get("Failed") or conditions.get("Complete"):
        return State(
            ended=next((each.ended for each in states if each.ended), f"The Job {name}: {over.get('message')}.")
        )
    pending = [state for pod, state in zip(pods, states, strict=True) if pod["status"]["phase"] == "Pending"]
    if hopeless := next((state for state in pending if state.ended), None):
        return hopeless
    if len(pods) < job["spec"]["completions"] and (refusal := _warning(namespace, job)):
        # A quota frees up as other jobs end. Other refusals stand.
        is_final = ("forbidden" in refusal and "exceeded quota" not in refusal) or "denied the request" in refusal
        return State(ended=f"A pod cannot be made: {refusal}") if is_final else State(f"Kubernetes: {refusal}")
    return pending[0] if pending else State(None if pods else f"Kubernetes to make the pods of {name}")


def pod_state(namespace: Namespace, pod: Mapping[str, Any]) -> State:
    name, status = pod["metadata"]["name"], pod["status"]
    for container in status.get("containerStatuses", ()):
        waiting, ended = container["state"].get("waiting", {}), container["state"].get("terminated", {})
        if waiting.get("reason") in HOPELESS:
            return State(ended=f"The pod {name} cannot start ({waiting['reason']}): {waiting.get('message', '')}")
        if ended.get("reason") == "OOMKilled":
            return State(ended=f"The pod {name} ran out of memory.")
        if ended.get("exitCode"):
            return State(
                ended=f"The pod {name} ended with status {ended['exitCode']}. {ended.get('message', '')}".strip()
            )
    if status["phase"] == "Failed":
        return State(ended=f"The pod {name} failed ({status.get('reason')}): {status.get('message', '')}")
    if status["phase"] != "Pending":
        return State()
    unplaced = (each.get("message") for each in status.get("conditions", ()) if each.get("reason") == "Unschedulable")
    reason = next(unplaced, None) or _warning(namespace, pod)
    return State(f"the pod {name} to start" + (f": {reason}" if reason else ""))


def is_getting_a_node(namespace: Namespace, pod: Mapping[str, Any]) -> bool:
    """As the Cluster Autoscaler or Karpenter says it."""
    return any(event.get("reason") in ("TriggeredScaleUp", "Nominated") for event in _events(namespace, pod, "Normal"))


def _events(namespace: Namespace, subject: Mapping[str, Any], kind: str) -> list[Any]:
    selector = f"involvedObject.uid={subject['metadata']['uid']},type={kind}"
    return (namespace.attempt(FORBIDDEN, "list", "event", field_selector=selector) or {}).get("items") or []


def _warning(namespace: Namespace, subject: Mapping[str, Any]) -> str | None:
    events = _events(namespace, subject, "Warning")
    return str(max(events, key=lambda event: event.get("lastTimestamp") or "")["message"]) if events else None
