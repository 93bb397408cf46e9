"""A host through the user's own OpenSSH, on one shared connection. Only `log_in` may prompt."""

from __future__ import annotations

import os
import shlex
import shutil
import stat
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from estimators.compute.remote.shell import Call, LoginError, Shell, UnreachableError, exchange
from estimators.errors import TargetError
from estimators.store.records import digest

SSH_FAILED = 255
OPTIONS = {
    "ControlMaster": "auto",
    "ControlPersist": "8h",
    "ServerAliveCountMax": "3",
    "RemoteCommand": "none",
    "ClearAllForwardings": "yes",
    "LogLevel": "ERROR",
}
BACKGROUND = {"BatchMode": "yes", "ConnectTimeout": "10"}
# With no way to make a connection of its own, ssh uses the shared one or fails.
SHARED_ONLY = {"ProxyCommand": "false"}
# Sites ban an address after a few refused logins, which would lock the user out too.
AFTER_REFUSAL_SECONDS = 900
# sshd allows ten sessions on one connection.
NO_FREE_SESSION, FREE_SESSION_SECONDS = "Session open refused by peer", 60
# The time-out goes on while a jump host asks for a password.
LOGIN_SECONDS, ATTENDED_LOGIN_SECONDS = 20, 120


class SshShell(Shell):
    """A connection is given up after `silence` seconds with no answer."""

    def __init__(self, host: str, config: str | None, target: str, silence: int = 12) -> None:
        self.name, self._config, self._target, self._silence = host, config, target, silence

    def words(self) -> list[str]:
        """As a user would type them."""
        return ["ssh", *(["-F", self._config] if self._config else []), self.name]

    def log_in(self) -> None:
        """Open the shared connection, with the terminal at hand for a password, a second factor or a new host key."""
        if not shutil.which("ssh"):
            raise TargetError("The ssh command is not installed.", "Install OpenSSH's client.")
        if not self.may_prompt or (os.path.exists(self._socket()) and self._call(["-O", "check"], {})[0] == 0):
            return
        seconds = ATTENDED_LOGIN_SECONDS if os.isatty(0) else LOGIN_SECONDS
        # ssh logs a second factor's instructions, such as a link to open, at the level INFO.
        status, said = self._call([], {"ConnectTimeout": str(seconds), "LogLevel": "INFO"}, "true")
        if status == SSH_FAILED:
            raise self._failure(said)
        self._refusal().unlink(missing_ok=True)

    def _call(self, flags: list[str], options: dict[str, str], *command: str) -> tuple[int, str]:
        """What ssh says while it waits is passed on to a terminal."""
        words, shown = [*self._command(options, *flags), *command], 0
        with (
            tempfile.TemporaryFile() as errors,
            subprocess.Popen(words, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=errors) as process,
        ):
            while True:
                with suppress(subprocess.TimeoutExpired):
                    process.wait(1)
                said = os.pread(errors.fileno(), 1 << 20, 0).decode(errors="replace")
                if process.returncode is not None:
                    return process.returncode, said
                if sys.stderr and sys.stderr.isatty():
                    print(said[shown:], end="", file=sys.stderr, flush=True)
                    shown = len(said)

    def _exchange(self, call: Call) -> tuple[int, str]:
        started, variables = time.monotonic(), {**os.environ, "SSH_ASKPASS_REQUIRE": "never"}
        while True:
            refusal = self._recent_refusal()
            options = BACKGROUND | (SHARED_ONLY if refusal else {})
            command = [*self._command(options), "bash -l -s" if call.login else "bash -s"]
            status, said = exchange(command, variables, call)
            if status != SSH_FAILED:
                return status, said
            failure = self._failure(refusal or said)
            if isinstance(failure, LoginError) and not refusal:
                self._refusal().write_text(said)
            if NO_FREE_SESSION not in said or not isinstance(failure, LoginError):
                raise failure
            if time.monotonic() - started > FREE_SESSION_SECONDS:
                raise UnreachableError(f"All the sessions of the connection to {self.name} are in use.")
            time.sleep(0.5)
            if call.upload:
                call.upload.seek(0)

    def _refusal(self) -> Path:
        """What ssh said when a background login was last refused. All the user's runs go by it."""
        return Path(f"{self._socket()}.refused")

    def _recent_refusal(self) -> str | None:
        with suppress(FileNotFoundError):
            if time.time() - self._refusal().stat().st_mtime < AFTER_REFUSAL_SECONDS:
                return self._refusal().read_text()
        return None

    def _command(self, options: dict[str, str], *flags: str) -> list[str]:
        chosen = OPTIONS | options | {"ControlPath": self._socket(), "ServerAliveInterval": str(self._silence // 3)}
        return [*self.words()[:-1], "-T", *flags, *(f"-o{key}={value}" for key, value in chosen.items()), self.name]

    def _socket(self) -> str:
        """In /tmp, because a socket's path must be short."""
        folder = f"/tmp/estimators-ssh-{os.getuid()}"
        os.makedirs(folder, mode=0o700, exist_ok=True)
        status = os.lstat(folder)
        if status.st_uid != os.getuid() or status.st_mode & 0o077 or not stat.S_ISDIR(status.st_mode):
            raise TargetError(f"{folder} is not yours alone, so it cannot hold a connection.", "Have it removed.")
        return f"{folder}/{digest([self._config, self.name])}"

    def _failure(self, said: str) -> UnreachableError:
        last = " ".join(said.strip().splitlines()[-2:]) or "the connection dropped"
        typed, again = shlex.join(self.words()), f"`estimators compute check {self._target}` logs in again."
        if "Host key verification failed" in said:
            hint = f"Run `{typed}` once, and compare the key that it shows with the host's own."
            return LoginError(f"The host key of {self.name} is unknown or has changed: {last}", hint)
        if "Permission denied" in said or "Too many authentication failures" in said:
            return LoginError(f"{self.name} refused the login: {last}", f"Check that `{typed}` works. {again}")
        return UnreachableError(f"{self.name} cannot be reached: {last}", f"Check that `{typed}` works. {again}")
