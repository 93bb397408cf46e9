"""The catalogue's data: its entries, their locks and the table that describes them."""

import re

import pytest

from estimators import ConfigurationError, TensorFlow
from estimators.build.compiled import recipes_for
from estimators.build.lock import Lock, PipPackage
from estimators.build.locking import lock_for
from estimators.config.catalogue import list_entries, load_entry
from estimators.config.packages import parse_all
from estimators.store.settings import load_settings
from tools import catalogue_table, probing, write_locks

ENTRIES = [load_entry(name) for name in list_entries()]
VARIANTS = [variant for entry in ENTRIES for variant in write_locks.variants(entry)]
# These are pure Python, or fall back to it where there is no compiler.
NEED_NO_COMPILER = {"absl-py", "chainer", "future", "gast", "idna-ssl", "opt-einsum", "pycparser", "termcolor"}
NEED_NO_COMPILER |= {"pyyaml", "wrapt"}
ARM_WHEELS = {"linux-aarch64": "aarch64", "osx-arm64": "arm64|universal2"}


def faulty(is_faulty):
    return [variant.path.name for variant in VARIANTS if is_faulty(variant, Lock.load(variant.path))]


def test_no_lock_is_missing_stale_or_left_over():
    assert [variant.path.name for variant in VARIANTS if not variant.is_current] == [], "run `make locks`"
    assert write_locks.orphans() == set()


def test_no_lock_names_an_index_or_a_path():
    assert faulty(lambda variant, _: re.search(r'://|"/', variant.path.read_text())) == []
    assert faulty(lambda _, lock: {file.channel for file in lock.conda} != {"conda-forge"}) == []


def test_every_locked_file_has_a_sha256():
    def lacks_one(_, lock):
        hashes = [file.sha256 for file in lock.conda] + [each for p in lock.pip for each in p.files.values() or [""]]
        return not all(re.fullmatch("[0-9a-f]{64}", value) for value in hashes)

    assert faulty(lacks_one) == []


def test_every_lock_holds_what_its_entry_asks_for():
    def lacks_some(variant, lock):
        wanted = parse_all(*variant.entry.moved_to_platform(variant.platform, *variant.entry.packages(variant.gpu)))
        versions = lock.versions()
        return not all(each.name in versions and each.allows(f"=={versions[each.name]}") for each in wanted)

    assert faulty(lacks_some) == []


def test_no_lock_holds_two_builds_of_tensorflow():
    assert faulty(lambda _, lock: sum(bool(re.fullmatch("tensorflow(-.pu)?", p.name)) for p in lock.pip) > 1) == []


@pytest.mark.parametrize(
    ("version", "gpu", "package", "build"),
    [
        ("2.15", False, "tf-keras==2.15.1", "tensorflow-cpu"),
        ("1.15", True, "tensorflow-text==1.15.1", "tensorflow-gpu"),
    ],
)
@pytest.mark.slow
def test_a_package_that_requires_tensorflow_leaves_the_entrys_build_alone(source, version, gpu, package, build):
    parameters = {"framework_version": version, "use_gpu": gpu, "pip_packages": [package]}
    job = TensorFlow(source(), entry_script="train.py", **parameters).plan().job
    names = lock_for(job.packages, "linux-64", load_settings()).versions().keys()
    assert names & {"tensorflow", "tensorflow-cpu", "tensorflow-gpu"} == {build}


def test_no_lock_needs_the_system_compiler():
    def needs_it(_, lock):
        return {package.name for package in lock.pip if not package.has_wheel} - NEED_NO_COMPILER - set(lock.compiled)

    assert faulty(needs_it) == []


def test_arm_locks_hold_arm_files():
    def is_mixed(variant, lock):
        names = [name for package in lock.pip for name in package.files] if variant.platform in ARM_WHEELS else []
        foreign = [name for name in names if not re.search(f"-any.whl|{ARM_WHEELS[variant.platform]}", name)]
        return foreign or {file.subdir for file in lock.conda} - {variant.platform, "noarch"}

    assert faulty(is_mixed) == []
    for name in (
        "tensorflow-2.22",
        "keras-tensorflow-3",
        "keras-torch-3",
        "keras-jax-3",
        "pytorch-2.13",
        "sklearn-1.10",
    ):
        assert set(load_entry(name).platforms) == set(ARM_WHEELS)


def test_a_platform_replaces_the_entrys_builds_and_not_the_users():
    entry = load_entry("pytorch-2.13")
    conda, pip = entry.moved_to_platform("osx-arm64", entry.conda[:2], ["torchvision==0.27.0"])
    assert (conda, sorted(pip)) == (["python=3.12"], ["torch==2.13.0", "torchvision==0.27.0"])


def test_chainer_has_mpi4py_and_scikit_learn_and_no_horovod():
    for variant in (variant for variant in VARIANTS if variant.entry.family == "chainer"):
        names = Lock.load(variant.path).versions().keys()
        assert names & {"mpi4py", "scikit-learn", "horovod"} == {"mpi4py", "scikit-learn"}
        assert any(name.startswith("cupy") for name in names) == variant.gpu


@pytest.mark.parametrize(
    ("horovod", "torch"), [("0.28.1", "2.0.1"), ("0.28.0", "2.13.0")], ids=["not the entry's", "too new"]
)
def test_horovod_is_not_compiled_for_a_framework_that_would_fail_it(horovod, torch):
    assert frameworks_compiled_for(horovod, torch) == ["TENSORFLOW"]


def test_the_users_horovod_is_compiled_for_each_framework_that_it_supports():
    assert frameworks_compiled_for("0.28.0", "2.0.1") == ["TENSORFLOW", "PYTORCH"]


def frameworks_compiled_for(horovod, torch):
    entry = load_entry("tensorflow-2.15")
    lock = Lock.load(entry.lock_path("linux-64", gpu=False)).without("horovod")
    lock = lock._replace(pip=[*lock.pip, PipPackage("horovod", horovod), PipPackage("torch", torch)])
    variables = recipes_for(lock, entry)["horovod"].variables
    return [word for word in ("TENSORFLOW", "PYTORCH", "MXNET") if f"HOROVOD_WITH_{word}" in variables]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("platforms: {osx-arm46: {}}", "osx-arm64"),
        ("platforms: {osx-arm64: {pips: [torch]}}", "pips"),
        ("launcher_variables: {multi_wroker: {A: b}}", "multi_worker"),
        ("launcher_variables: {gloo: [A]}", "gloo"),
        ("horovod: {pip: [cffi]}", "horovod.version"),
    ],
)
def test_a_wrong_entry_is_refused_by_file_and_key(tmp_path, text, message):
    path = tmp_path / "mine-1.yml"
    path.write_text(f"conda: [python=3.9]\n{text}\n")
    with pytest.raises(ConfigurationError, match=f"(?s)mine-1.yml.*{message}"):
        load_entry(str(path))


def test_the_docs_table_shows_every_launch_of_every_entry_passing():
    shown = {name: row.split(" | ")[4] for name, row in catalogue_table.read_rows().items()}
    assert shown == {entry.name: ", ".join(probing.cpu_launches(entry)) for entry in ENTRIES}, "run `make catalogue`"
