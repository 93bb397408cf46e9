"""Tiny real packages, and loopback servers for them."""

import base64
import hashlib
import http.server
import io
import json
import os
import subprocess
import tarfile
import threading
import zipfile
from functools import partial
from pathlib import Path

import pytest

from estimators import Estimator
from estimators.build.locking import lock_for
from estimators.build.prefix import ensure_prefix
from estimators.planning.translation import to_job
from estimators.runs.source_scan import Source
from estimators.store.settings import load_settings
from estimators.store.system import host_platform

USER, PASSWORD = "reader", "hunter2-7f3a9c"
BASIC = base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode()
DOWNLOADS = Path(os.environ["ESTIMATORS_CACHE"])


def empty_cache(folder):
    """A cache with no lock or prefix, which shares the downloads of the tests' own."""
    folder.mkdir(parents=True, exist_ok=True)
    for name in ("conda", "uv", "repodata", "wheels"):
        (DOWNLOADS / name).mkdir(parents=True, exist_ok=True)
        (folder / name).symlink_to(DOWNLOADS / name)
    return folder


@pytest.fixture
def own_cache(tmp_path_factory, monkeypatch):
    """One cache for all these tests, so that throwaway environments stay out of the lasting one."""
    folder = tmp_path_factory.getbasetemp() / "cache"
    monkeypatch.setenv("ESTIMATORS_CACHE", str(folder if folder.exists() else empty_cache(folder)))
    return folder


def unique(stem):
    """A package name that no cache has seen."""
    return stem + os.urandom(4).hex()


def sha256(path):
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()


def wheel(folder, name, version="1.0", requires=(), code=None, extras=(), command=None):
    """A wheel whose one module has VALUE, by default its version."""
    module = name.replace("-", "_")
    info = f"{module}-{version}.dist-info"
    metadata = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
    metadata += [*(f"Provides-Extra: {extra}" for extra in extras), *(f"Requires-Dist: {text}" for text in requires)]
    files = {
        f"{module}.py": code or f"VALUE = {version!r}\n\ndef main():\n    print(VALUE)\n",
        f"{info}/METADATA": "\n".join(metadata) + "\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nGenerator: tests\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/entry_points.txt": f"[console_scripts]\n{command} = {module}:main\n" if command else "",
    }
    files[f"{info}/RECORD"] = "".join(f"{file},,\n" for file in [*files, f"{info}/RECORD"])
    Path(folder).mkdir(parents=True, exist_ok=True)
    path = Path(folder, f"{module}-{version}-py3-none-any.whl")
    with zipfile.ZipFile(path, "w") as archive:
        for file, text in files.items():
            archive.writestr(file, text)
    return path


def project(folder, name, value, requires=()):
    folder.mkdir(parents=True, exist_ok=True)
    setup = f"setup(name={name!r}, version='1.0', py_modules=[{name!r}], install_requires={list(requires)!r})"
    (folder / "setup.py").write_text(f"from setuptools import setup\n{setup}\n")
    (folder / f"{name}.py").write_text(f"VALUE = {value!r}\n")
    return folder


def commit(folder):
    """Commit all, and make the repository one that a plain web server can offer."""
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    for words in (
        ["init", "-qb", "main"],
        ["add", "."],
        [*identity, "commit", "-qm", "Change"],
        ["update-server-info"],
    ):
        subprocess.run(["git", *words], cwd=folder, check=True, capture_output=True)


def conda_channel(folder, name):
    """A channel with one package, which installs share/NAME."""
    index = {"name": name, "version": "1.0", "build": "0", "build_number": 0, "depends": [], "subdir": "noarch"}
    paths = [{"_path": f"share/{name}", "path_type": "hardlink"}]
    files = {
        f"share/{name}": "here",
        "info/index.json": json.dumps(index),
        "info/paths.json": json.dumps({"paths_version": 1, "paths": paths}),
    }
    path = folder / "noarch" / f"{name}-1.0-0.tar.bz2"
    path.parent.mkdir(parents=True)
    with tarfile.open(path, "w:bz2") as archive:
        for file, text in files.items():
            member = tarfile.TarInfo(file)
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    record = index | {"sha256": sha256(path), "size": path.stat().st_size}
    for subdir, packages in (("noarch", {path.name: record}), (host_platform(), {})):
        (folder / subdir).mkdir(exist_ok=True)
        (folder / subdir / "repodata.json").write_text(json.dumps({"info": {"subdir": subdir}, "packages": packages}))


class Handler(http.server.SimpleHTTPRequestHandler):
    def send_head(self):
        if self.path.startswith("/private/") and self.headers.get("Authorization") != f"Basic {BASIC}":
            self.send_response(401)
            self.send_header("WWW-Authenticate", 'Basic realm="tests"')
            self.send_header("Content-Length", "0")
            self.end_headers()
            return None
        self.server.asked.append(self.path)
        return super().send_head()

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path):
    """Serves `folder` at `url`. What is under private/ needs the login that `private` has."""
    folder = tmp_path / "served"
    (folder / "private").mkdir(parents=True)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=str(folder))) as served:
        served.folder, served.asked, served.url = folder, [], f"http://127.0.0.1:{served.server_port}"
        served.private = f"http://{USER}:{PASSWORD}@127.0.0.1:{served.server_port}/private"
        threading.Thread(target=partial(served.serve_forever, 0.02), daemon=True).start()
        yield served
        served.shutdown()


def packages_of(folder, estimator=Estimator, **parameters):
    configuration = estimator(folder, entry_script="train.py", **parameters).run_config
    return to_job(configuration, Source(Path(folder)), load_settings(), "entry_script").job.packages


def locked(folder, estimator=Estimator, **parameters):
    return lock_for(packages_of(folder, estimator, **parameters), host_platform(), load_settings())


def built(folder, estimator=Estimator, **parameters):
    """The path of the prefix that such a job would get."""
    packages, settings = packages_of(folder, estimator, **parameters), load_settings()
    return ensure_prefix(lock_for(packages, host_platform(), settings), settings, packages).path


def value_in(prefix, module, attribute="VALUE"):
    code = f"import {module}; print({module}.{attribute})"
    return subprocess.check_output([prefix / "bin/python", "-c", code], text=True, cwd="/").strip()


def leaks(*folders):
    """The files in which the password can be read."""
    search = ["grep", "-rlF", "-e", PASSWORD, "-e", BASIC, "--", *folders]
    result = subprocess.run(search, capture_output=True, text=True, check=False)
    assert result.returncode < 2, result.stderr
    return result.stdout.splitlines()
