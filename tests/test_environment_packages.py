"""The user's packages on top of an entry, solved for real."""

import pytest

from estimators import BuildError, Chainer, CondaDependencies, Environment, Estimator, TensorFlow
from estimators.build.locking import lock_for
from estimators.store.settings import load_settings
from tests import environment_support as support
from tests.environment_support import built, locked, packages_of, value_in, wheel
from tests.support import failure, finish, logs

own_cache, server = support.own_cache, support.server
pytestmark = pytest.mark.usefixtures("own_cache")
ALLREDUCE = "from mpi4py import MPI; print(MPI.COMM_WORLD.allreduce(1), MPI.get_vendor()[0])"


@pytest.fixture
def chainer(source):
    """Locks Chainer 7.0.0 with more parameters."""
    return lambda **parameters: locked(source(), Chainer, framework_version="7.0.0", **parameters)


def test_additions_leave_the_entrys_lock_as_it_is(chainer):
    base, more = chainer(), chainer(conda_packages=["bzip2"], pip_packages=["tabulate"])
    assert set(base.conda) < set(more.conda)
    assert all(package in more.pip for package in base.pip)
    assert more.versions().keys() - base.versions().keys() == {"bzip2", "tabulate"}


def test_each_way_of_naming_packages_reaches_the_job(source, docker):
    conda_file = "dependencies: [python=3.8.13, {pip: [six==1.14.0]}]\nvariables: {FROM_FILE: yes}"
    script = "import os, six; print(six.__version__, os.environ.get('FROM_FILE'))"
    folder = source(script, {"conda.yml": conda_file, "requirements.txt": "six==1.14.0"})
    definition = Environment.from_pip_requirements("mine", folder / "requirements.txt")
    ways = [
        ({"pip_requirements_file": "requirements.txt"}, "1.14.0 None"),
        ({"conda_dependencies_file": "conda.yml"}, "1.14.0 yes"),
        ({"environment_definition": definition}, "1.14.0 None"),
        ({"conda_packages": ["six=1.16"]}, "1.16.0 None"),
    ]
    for parameters, printed in ways:
        run = Estimator(folder, entry_script="train.py", **parameters).submit()
        finish(run)
        assert printed in logs(run, rank=0)


def test_a_pin_beats_the_entrys_lock_and_its_constraints(chainer):
    versions = chainer(pip_packages=["scikit-learn==0.24.2", "six==1.12.0"]).versions()
    assert (versions["scikit-learn"], versions["six"], versions["chainer"]) == ("0.24.2", "1.12.0", "7.0.0")
    assert chainer(pip_packages=["scikit-learn"]).versions() == chainer().versions()


def test_a_constraints_file_beats_them_too(chainer, source):
    source(files={"limits.txt": "scikit-learn==0.24.2"})
    assert chainer(pip_packages=["-c limits.txt"]).versions()["scikit-learn"] == "0.24.2"


def test_a_requirement_for_another_python_replaces_nothing(chainer):
    assert chainer(pip_packages=["chainer==7.8.1 ; python_version >= '3.9'"]).key == chainer().key


def test_a_conda_package_takes_the_place_of_the_entrys_pip_one(chainer):
    lock = chainer(conda_packages=["numpy"])
    assert "numpy" in [file.name for file in lock.conda]
    assert "numpy" not in [package.name for package in lock.pip]


def test_conda_and_pip_naming_one_package(source):
    both = {"conda_packages": ["six"], "pip_packages": ["six==1.12.0"]}
    assert value_in(built(source(), **both), "six", "__version__") == "1.12.0"
    assert locked(source(), conda_packages=["six"], pip_packages=["six"]).pip == []


def test_another_python_drops_constraints_that_it_has_no_wheels_for(chainer):
    lock = chainer(conda_packages=["python=3.9"])
    assert (lock.python_version, lock.versions()["chainer"]) == ("3.9", "7.0.0")
    assert [package.name for package in lock.pip if not package.has_wheel] == ["chainer"]


def test_mpich_takes_the_place_of_open_mpi(source, docker):
    parameters = {"conda_packages": ["mpich", "mpi4py"], "process_count_per_node": 2}
    run = Estimator(source(ALLREDUCE), entry_script="train.py", **parameters).submit()
    finish(run)
    assert "2 MPICH" in logs(run, rank=1)


def test_mpich_replaces_an_entrys_open_mpi(chainer):
    lock = chainer(conda_packages=["mpich", "python=3.8"])
    assert "openmpi" not in lock.versions()
    assert "mpich" in lock.conda_file("mpi").file


def test_tensorflow_cpu_meets_a_need_for_tensorflow(source):
    folder = source()
    fitting = wheel(folder / "wheels", "addon", "1.0", requires=["tensorflow>=2.1"])
    wheel(folder / "wheels", "addon", "2.0", requires=["tensorflow>=2.3"])
    base = locked(folder, TensorFlow, framework_version="2.1").versions()
    lock = locked(folder, TensorFlow, framework_version="2.1", pip_packages=["--no-index", "-f wheels", "addon"])
    assert lock.versions() == base | {"addon": "1.0"}
    assert (
        locked(folder, TensorFlow, framework_version="2.1", pip_packages=[str(fitting)]).versions() == lock.versions()
    )


@pytest.mark.parametrize("as_of", [None, "2024-01-01"])
def test_a_retired_python_prefers_wheels(chainer, as_of):
    (opencv,) = [each for each in chainer(pip_packages=["opencv-python"], as_of=as_of).pip if "opencv" in each.name]
    assert opencv.has_wheel


def test_an_import_that_a_newer_scikit_learn_lost_is_explained(source):
    folder = source("from sklearn.externals import joblib")
    wheel(folder / "wheels", "scikit-learn", "0.24.2")
    lines = ["--no-index", "-f wheels", "sklearn"]
    run = Estimator(folder, entry_script="train.py", pip_packages=lines, use_docker=False).submit()
    with pytest.warns(UserWarning, match="Pin 'scikit-learn<0.23'"):
        failure(run)


def test_as_of_dates_unpinned_pip_packages_and_their_dependencies(source):
    versions = locked(source(), pip_packages=["requests", "six==1.16.0"], as_of="2019-12-01").versions()
    assert (versions["requests"], versions["urllib3"], versions["six"]) == ("2.22.0", "1.25.7", "1.16.0")


def test_as_of_leaves_the_entrys_lock_alone(chainer):
    assert chainer(pip_packages=["tabulate"], as_of="2018-01-01").versions() == chainer().versions() | {
        "tabulate": "0.8.2"
    }


def test_as_of_spares_what_a_newer_pin_needs(source):
    versions = locked(source(), pip_packages=["requests==2.27.1", "tabulate"], as_of="2018-01-01").versions()
    assert (versions["requests"], versions["tabulate"], versions["idna"]) == ("2.27.1", "0.8.2", "2.6")


def test_as_of_spares_an_index_without_dates(source, server, capsys):
    wheel(server.folder / "simple/tiny", "tiny")
    lock = locked(source(), pip_packages=[f"-i {server.url}/simple", "tiny"], as_of="2019-12-01")
    assert lock.versions()["tiny"] == "1.0"
    assert "as_of does not apply to tiny" in capsys.readouterr().out


def test_as_of_dates_conda_packages_but_not_python_mpi_or_pins(source):
    wanted = {"conda_packages": ["numpy", "tqdm=4.67"], "process_count_per_node": 2}
    dated, today = locked(source(), as_of="2022-01-01", **wanted).versions(), locked(source(), **wanted).versions()
    assert dated["numpy"].startswith(("1.20", "1.21")) and today["numpy"].startswith("1.24")
    assert all(dated[name] == today[name] for name in ("python", "pip", "openmpi", "tqdm"))


def test_as_of_before_a_conda_package_existed(source):
    with pytest.raises(BuildError, match="no ruff from before as_of=2019-12-01"):
        locked(source(), conda_packages=["ruff"], as_of="2019-12-01")


@pytest.mark.parametrize(
    ("parameters", "reason"),
    [
        ({"conda_packages": ["numpy=0.0.1"]}, "numpy 0.0.1"),
        ({"pip_packages": ["six==0.0.1"]}, "no version of six==0.0.1"),
    ],
)
def test_an_impossible_package_fails_the_run_with_the_reason(source, parameters, reason):
    run = Estimator(source(), entry_script="train.py", use_docker=False, **parameters).submit()
    message = failure(run)
    assert reason in message and "console/build.log" in message
    assert "console/build.log" in run.get_file_names()
    assert reason in (run.path / "console/build.log").read_text()


def test_a_platform_that_an_entry_lacks_names_what_would_run(source):
    with pytest.raises(BuildError, match="no builds for osx-arm64: choose framework_version='latest'"):
        lock_for(packages_of(source(), Chainer, framework_version="7.0.0"), "osx-arm64", load_settings())


def test_the_vendors_packages_are_dropped_and_what_they_brought_stays(source):
    definition = Environment("old")
    definition.python.conda_dependencies = CondaDependencies.create(pip_packages=["azureml-dataprep[pandas,fuse]"])
    assert packages_of(source(), environment_definition=definition).pip == ["pandas"]
