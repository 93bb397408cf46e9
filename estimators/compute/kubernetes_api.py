"""A namespace, through the user's kubeconfig and the official client. Objects go in and come out as plain data."""

from __future__ import annotations

import io
import json
import os
import ssl
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from importlib import import_module
from typing import Any

from estimators.compute.kubernetes_objects import CONTAINER
from estimators.compute.remote.shell import Call, LoginError, Shell, UnreachableError
from estimators.errors import TargetError, UnsupportedError

ANSWER_SECONDS = 15
RENEWAL_SECONDS = 10
OUTPUT_CHANNEL, STATUS_CHANNEL = b"\x01", b"\x03"
FORBIDDEN, NOT_FOUND, CONFLICT = 403, 404, 409


class ApiError(TargetError):
    status = 0


class Namespace:
    def __init__(self, definition: Mapping[str, Any]) -> None:
        try:
            client, config = import_module("kubernetes.client"), import_module("kubernetes.config")
        except ImportError:
            hint = "Install it: pip install 'train-estimators[kubernetes]'"
            raise UnsupportedError("A kubernetes target needs the Kubernetes client.", hint) from None
        self._client, self._config, self._target, context = client, config, definition["name"], definition["context"]
        with self._reading_kubeconfig():
            contexts, current = config.list_kube_config_contexts(definition["kubeconfig"])
        chosen = next((each for each in contexts if each["name"] == context), current)
        self.name: str = definition["namespace"] or chosen["context"].get("namespace") or "default"
        # A run keeps to these, whatever the user makes current later.
        path = definition["kubeconfig"] or os.environ.get("KUBECONFIG")
        self.choices = {"kubeconfig": path, "context": chosen["name"], "namespace": self.name}
        self._source = definition["kubeconfig"], context or chosen["name"]
        self._log_in()
        self.server: str = self._configuration.host

    def _log_in(self) -> None:
        configuration = self._client.Configuration()
        configuration.retries = 0
        with self._reading_kubeconfig():
            self._config.load_kube_config(*self._source, configuration)
        self._configuration, self._api = configuration, self._client.ApiClient(configuration)
        self._failed_at: float | None = None

    def call(self, verb: str, kind: str, *arguments: Any, **options: Any) -> Any:
        """Such as `call("read", "pod", name)`."""
        self._renew_login()
        api = (self._client.BatchV1Api if kind == "job" else self._client.CoreV1Api)(self._api)
        named = {"body" if verb == "create" else "name": each for each in arguments}
        method = getattr(api, f"{verb}_namespaced_{kind}")
        with self._translating():
            response = method(
                namespace=self.name, _preload_content=False, _request_timeout=ANSWER_SECONDS, **named, **options
            )
            if response.status >= 400:
                raise self._client.ApiException(http_resp=response, body=response.data)
            return json.loads(response.data)

    def attempt(self, passed_over: int, verb: str, kind: str, *arguments: Any, **options: Any) -> Any:
        """None where the answer has that status."""
        try:
            return self.call(verb, kind, *arguments, **options)
        except ApiError as error:
            if error.status != passed_over:
                raise
            return None

    def execute(self, pod: str, call: Call) -> tuple[int, str]:
        from kubernetes.stream import stream

        self._renew_login()
        # A client of its own, since `stream` changes the one that it is given.
        api = self._client.CoreV1Api(self._client.ApiClient(self._configuration))
        channels: dict[str, Any] = {"stdin": True, "stdout": True, "stderr": True, "tty": False}
        channels |= {"container": CONTAINER}  # A webhook may have added another.
        with self._translating():
            connect = api.connect_get_namespaced_pod_exec
            session = stream(connect, pod, self.name, command=["bash", "-s"], _preload_content=False, **channels)
            try:
                session.sock.settimeout(call.seconds)
                session.write_stdin(call.script)
                while call.upload and session.is_open() and (block := call.upload.read(1 << 18)):
                    session.write_stdin(block)
                # Frame by frame, since the session's own reading keeps all the output in memory.
                errors, frame = io.BytesIO(), b""
                while frame[:1] != STATUS_CHANNEL or len(frame) == 1:
                    (call.output if frame[:1] == OUTPUT_CHANNEL else errors).write(frame[1:])
                    frame = session.sock.recv_data()[1]
                result = json.loads(frame[1:])
            finally:
                session.close()
        said = errors.getvalue().decode(errors="replace") or result.get("message", "")
        return 0 if result["status"] == "Success" else 1, said

    def _renew_login(self) -> None:
        """After a failure, since the user may have logged in again, and the kubeconfig have new credentials."""
        if self._failed_at is not None and time.monotonic() - self._failed_at >= RENEWAL_SECONDS:
            self._failed_at = time.monotonic()
            self._log_in()

    @contextmanager
    def _reading_kubeconfig(self) -> Iterator[None]:
        try:
            yield
        except (self._config.ConfigException, OSError, ValueError, TypeError) as error:
            hint = "Check the target's kubeconfig and context, with `kubectl config get-contexts`."
            raise LoginError(f"The kubeconfig of {self._target} cannot be used: {error}", hint) from None

    @contextmanager
    def _translating(self) -> Iterator[None]:
        try:
            with self._as_our_errors():
                yield
        except UnreachableError:
            self._failed_at = self._failed_at or time.monotonic()
            raise
        self._failed_at = None

    @contextmanager
    def _as_our_errors(self) -> Iterator[None]:
        from urllib3.exceptions import HTTPError
        from websocket import WebSocketException

        hint = f"Check that `kubectl get pods` works. `estimators compute check {self._target}` tries again."
        try:
            yield
        except self._client.ApiException as error:
            said = _message(error.body) or error.reason
            # The client goes on with no credentials when their plugin fails.
            if error.status == 401 or "system:anonymous" in str(said):
                raise LoginError(f"The cluster of {self._target} refused the login: {said}", hint) from None
            if not error.status or error.status == 429 or error.status >= 500:
                raise UnreachableError(f"The cluster of {self._target} does not answer: {said}", hint) from None
            refusal = ApiError(f"Kubernetes said: {said}", f"Check the target, and your rights in {self.name}.")
            refusal.status = error.status
            raise refusal from None
        except (
            HTTPError,
            WebSocketException,
            ConnectionError,
            TimeoutError,
            ssl.SSLError,
            json.JSONDecodeError,
            UnicodeDecodeError,
        ) as error:
            reason = getattr(error, "reason", None) or error
            raise UnreachableError(f"{self.server} cannot be reached: {reason}", hint) from None


class PodShell(Shell):
    """`ready` gives the namespace, and the name of a running pod that has the volume."""

    name = "the cluster's volume"

    def __init__(self, ready: Callable[[], tuple[Namespace, str]]) -> None:
        self._ready = ready
        self._pod: tuple[Namespace, str] | None = None

    def _exchange(self, call: Call) -> tuple[int, str]:
        namespace, name = pod = self._pod or self._ready()
        self._pod = None  # After a failure it is looked at again.
        result = namespace.execute(name, call._replace(script=b"touch /tmp/used\n" + call.script))
        self._pod = pod
        return result


def _message(body: Any) -> str | None:
    try:
        return str(json.loads(body)["message"])
    except (TypeError, ValueError, KeyError):
        return None
