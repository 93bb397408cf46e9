"""The Kubernetes target: each node is a pod of an Indexed Job, and the run's folder is on a shared volume."""

from __future__ import annotations

import base64
import json
import os
import time
from collections.abc import Mapping, Sequence
from functools import cached_property
from shlex import quote
from typing import Any

from estimators.build import base_image, engine
from estimators.build.layers import IMAGE_PREFIX
from estimators.build.lock import Lock
from estimators.compute import kubernetes_files_pod as files_pod
from estimators.compute import kubernetes_images as images
from estimators.compute import kubernetes_objects as objects
from estimators.compute import local_prepare
from estimators.compute.kubernetes_api import CONFLICT, FORBIDDEN, NOT_FOUND, ApiError, Namespace, PodShell
from estimators.compute.kubernetes_state import NO_IMAGE, job_state
from estimators.compute.nodes import accounts
from estimators.compute.remote import trees
from estimators.compute.remote.attempt import State
from estimators.compute.remote.scripts import agent_line
from estimators.compute.remote.shell import Shell
from estimators.compute.remote.target import RemoteTarget
from estimators.compute.target import Prepared, Request
from estimators.config.docker import DEFAULT_SHM_SIZE
from estimators.errors import TargetError, UnsupportedError
from estimators.job import Container, Job
from estimators.launch import gang
from estimators.store.records import read_record, write_record
from estimators.store.secrets import private_folder

IMAGE_FILE = "image.json"
# The pods of one job may get their nodes far apart.
JOIN_SECONDS = 7 * 86400
# Once they all run, they have only the source to lay out.
SLOW_MEETING_SECONDS, MEETING_SECONDS = 30, 600


class KubernetesTarget(RemoteTarget):
    _all_run_since: float | None = None

    def unknown_site(self) -> dict[str, Any]:
        own = f"{objects.VOLUME}/estimators-{objects.user_of(self.job)}"
        return {"work": f"{own}/work", "cache": f"{own}/cache", "volume": objects.VOLUME}

    def shells(self) -> Sequence[Shell]:
        return [self._shell]

    def survey(self, job: Job, warnings: list[str]) -> tuple[Job, dict[str, Any]]:
        job, namespace = self._in_container(job, warnings), self._namespace
        if job.packages or (job.container and job.container.dockerfile):
            engine.docker("version", "--format={{.Server.Version}}")
        try:
            trial = objects.files_pod(objects.name_of(self.folder.id), job, {"image": "trial"})
            files_pod.create(namespace, trial, dry_run="All")
        except files_pod.QuotaError:
            pass
        except ApiError as error:
            if error.status == NOT_FOUND or "cannot create resource" in error.message:
                problem = "does not exist"
                if error.status == FORBIDDEN:
                    problem += ", or you may not make pods in it"
                message = f"The namespace {namespace.name!r} {problem}. {error.message}"
                raise TargetError(message, "Correct the target's namespace, or ask the cluster's owner.") from None
            raise
        claim = self.definition["volume_claim"]
        found = claim and namespace.attempt(NOT_FOUND, "read", "persistent_volume_claim", claim)
        if found and "ReadWriteMany" not in found["spec"]["accessModes"]:
            warnings.append(f"The claim {claim!r} is not ReadWriteMany, so a pod on a second machine cannot start.")
        if claim and not found:
            message = f"The namespace {namespace.name!r} has no PersistentVolumeClaim {claim!r}."
            raise TargetError(message, "Make one that many pods can write to, or correct volume_claim.")
        return job, self.unknown_site() | {"choices": namespace.choices, "server": namespace.server, "platform": None}

    def report(self, site: Mapping[str, Any]) -> list[str]:
        return [f"{site['server']} accepts the target's pods in the namespace {site['choices']['namespace']}"]

    def prepare(self, job: Job) -> Prepared:
        assert job.container is not None
        prepared, container = self.prepare_here(job), job.container
        if job.packages:
            return local_prepare.baked(prepared, job, Lock.load(self.folder.lock), self.settings)
        if container.dockerfile or self._is_here(str(container.image)):
            image = base_image.ensure_image(container, self.settings)
            return prepared._replace(image=image.name, image_id=image.id)
        return prepared._replace(image=container.image)

    def preview(self, job: Job) -> Prepared:
        job = self._in_container(job, [])
        prepared = self.preview_at(job, IMAGE_PREFIX)
        return prepared._replace(image_id="<the baked image>" if job.packages else None)

    def request(self, job: Job, prepared: Prepared) -> Request:
        run, name, job = self.there, self._name, self._in_container(job, [])
        home = f"{self.site['cache']}/home" if objects.user_of(job) else "/root"
        variables = prepared.launcher_variables(job, has_agents=True) | {"ESTIMATORS_PRIVATE": objects.PRIVATE}
        variables |= {"HOME": home, "USER": "user" if objects.user_of(job) else "root"}
        script = [
            f"run={quote(run.path)} node=$JOB_COMPLETION_INDEX log=node-$JOB_COMPLETION_INDEX; mkdir -p {quote(home)}",
            '[ "$node" != 0 ] || log=launcher; exec >> "$run/console/$log$(cat "$run/mark").log" 2>&1',
            f'cd "$run/runtime" && exec {agent_line(run, prepared, variables, [f"{name}-0.{name}"])}\n',
        ]
        image = images.reference(prepared, self.definition, self.settings)
        items = [objects.service(name), objects.indexed_job(name, job, image, run.file("node.sh"))]
        files = {"objects.json": json.dumps({"apiVersion": "v1", "kind": "List", "items": items}, indent=1)}
        launch = self.describe(job, prepared, gang.Gang(job.cores, join_seconds=JOIN_SECONDS))
        # The API does what this command would.
        return Request(["kubectl", "create", "-f", "objects.json"], {}, files | {"node.sh": "\n".join(script)}, launch)

    def send_software(self, job: Job, prepared: Prepared) -> None:
        is_fresh = images.deliver(prepared, self.definition, self.settings, again=False)
        write_record(self.folder.file(IMAGE_FILE), images.reference(prepared, self.definition, self.settings))
        try:
            self._files_pod()
        except TargetError as error:
            if is_fresh or not prepared.image_id or not any(reason in error.message for reason in NO_IMAGE):
                raise
            images.deliver(prepared, self.definition, self.settings, again=True)  # The cluster has dropped it.
            files_pod.remove_pods(self._namespace, f"{self._name}-files")

    def launch(self, request: Request) -> None:
        trees.send(self._shell, self.there.path, self.attempt_files(request, with_private=False))
        user = objects.user_of(self.job)
        files = {path.name: path.read_bytes() for path in private_folder(self.folder.id).iterdir() if path.is_file()}
        files["passwd"] = accounts(f"{user}:{user}", f"{self.site['cache']}/home").encode()
        secret = objects.secret(self._name, {name: base64.b64encode(data).decode() for name, data in files.items()})
        for item in (secret, *json.loads(request.files["objects.json"])["items"]):
            self._namespace.attempt(CONFLICT, "create", item["kind"].lower(), item)

    def state(self) -> State:
        state = job_state(self._namespace, self._name)
        if state != State() or os.path.exists(self.folder.started):
            self._all_run_since = None
            return state
        self._all_run_since = self._all_run_since or time.monotonic()
        waited = time.monotonic() - self._all_run_since
        if waited > MEETING_SECONDS:
            return State(ended="The pods run, and never reached each other. A NetworkPolicy may keep them apart.")
        return State("the pods, which all run, to reach each other" if waited > SLOW_MEETING_SECONDS else None)

    def kill(self) -> None:
        for kind in ("job", "service", "secret"):
            self._namespace.attempt(NOT_FOUND, "delete", kind, self._name, propagation_policy="Background")
        files_pod.remove_pods(self._namespace, self._name)

    def leave(self) -> None:
        if os.path.exists(self.folder.file(IMAGE_FILE)):
            files_pod.remove_pods(self._namespace, f"{self._name}-files")

    @cached_property
    def _name(self) -> str:
        return objects.name_of(self.folder.id)

    @cached_property
    def _namespace(self) -> Namespace:
        return Namespace({**self.definition, **self.site.get("choices", {})})

    @cached_property
    def _shell(self) -> Shell:
        return PodShell(self._files_pod)

    def _files_pod(self) -> tuple[Namespace, str]:
        wanted = objects.files_pod(self._name, self.job, read_record(self.folder.file(IMAGE_FILE)))
        return self._namespace, files_pod.keep_up(self._namespace, wanted)

    def _is_here(self, image: str) -> bool:
        """An image of this machine's is the one that the user tried the job with."""
        try:
            return engine.find_image(image) is not None
        except engine.EngineError:
            return False

    def _in_container(self, job: Job, warnings: list[str]) -> Job:
        container = job.container or Container(DEFAULT_SHM_SIZE)
        if not job.packages and not container.is_custom:
            hint = "Give custom_docker_image, or let estimators manage the environment."
            raise UnsupportedError("A user-managed job on Kubernetes needs an image that has its Python.", hint)
        found = {
            "use_docker=False has no effect on Kubernetes: every pod is a container.": not job.container,
            "Docker's arguments have no effect on Kubernetes.": container.arguments,
        }
        warnings += [message for message, applies in found.items() if applies]
        return job._replace(container=container)
