"""Keep up the small pod through which a run's files come and go."""

from __future__ import annotations

import re
import time
from collections.abc import Mapping
from typing import Any

from estimators.build.steps import say
from estimators.compute.kubernetes_api import CONFLICT, NOT_FOUND, ApiError, Namespace
from estimators.compute.kubernetes_objects import LABEL
from estimators.compute.kubernetes_state import is_getting_a_node, pod_state
from estimators.compute.remote.attempt import State
from estimators.compute.remote.shell import UnreachableError
from estimators.errors import TargetError

POD_SECONDS, STUCK_POD_SECONDS, REMOVAL_SECONDS = 1800, 60, 20
OUTSIDE_LIMIT_RANGE = re.compile(r"(minimum|maximum) \S+ usage per|max limit to request ratio")


class QuotaError(UnreachableError):
    """Room comes as other jobs end."""


def create(namespace: Namespace, pod: Mapping[str, Any], **options: Any) -> None:
    """Where a LimitRange refuses the pod's size, it takes that range's default."""
    try:
        namespace.attempt(CONFLICT, "create", "pod", pod, **options)
    except ApiError as error:
        (container,) = pod["spec"]["containers"]
        if "exceeded quota" in error.message:
            raise QuotaError(error.message, "The run goes on when the namespace has room for a small pod.") from None
        if not container["resources"] or not OUTSIDE_LIMIT_RANGE.search(error.message):
            raise
        create(namespace, {**pod, "spec": pod["spec"] | {"containers": [container | {"resources": {}}]}}, **options)


def keep_up(namespace: Namespace, wanted: Mapping[str, Any]) -> str:
    """Return the pod's name once it runs."""
    name, started, said, is_new = wanted["metadata"]["name"], time.monotonic(), None, False
    while True:
        pod = namespace.attempt(NOT_FOUND, "read", "pod", name)
        if pod and pod["status"]["phase"] == "Running" and not pod["metadata"].get("deletionTimestamp"):
            return str(name)
        state, waited = pod_state(namespace, pod) if pod else State(), time.monotonic() - started
        if pod is None:
            create(namespace, wanted)
            is_new = True
        elif pod["status"]["phase"] != "Pending" and not is_new:
            remove_pods(namespace, name)
        elif (
            state.ended
            or waited > POD_SECONDS
            or (said and waited > STUCK_POD_SECONDS and not is_getting_a_node(namespace, pod))
        ):
            hint = "Check the target's image, volume and node_selector. The image needs bash and GNU's tools."
            raise TargetError(state.ended or f"The run gave up waiting for {state.waits}", hint)
        elif state.waits and ": " in state.waits and state.waits != said:
            said = state.waits
            say(f"Waiting for {said}")
        time.sleep(min(2, 0.1 + waited / 20))


def remove_pods(namespace: Namespace, label: str) -> None:
    """One on a node that is gone would stay for ever, so in the end it is removed without waiting."""
    started = time.monotonic()
    while pods := namespace.call("list", "pod", label_selector=f"{LABEL}={label}")["items"]:
        is_late = time.monotonic() - started > REMOVAL_SECONDS
        for each in (pod["metadata"] for pod in pods):
            if is_late or each.get("deletionGracePeriodSeconds", 2) > 1:
                namespace.attempt(NOT_FOUND, "delete", "pod", each["name"], grace_period_seconds=0 if is_late else 1)
        if is_late:
            return
        time.sleep(0.2)
