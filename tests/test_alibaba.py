"""Alibaba PAI's `pai` command."""

import json
import re
import textwrap
from pathlib import Path

import pytest

from estimators import ConfigurationError, Datastore
from estimators.legacy.alibaba.command import read_command
from estimators.legacy.job_files import load_job_file
from tests.support import ROOT, command, finish, logs
from tests.test_archives import pack

pytestmark = pytest.mark.filterwarnings("ignore:The job gets no GPU")
START = "pai -name tensorflow1150 -Dscript=train.py"
KEY = "s3cr3t-oss-key"


def load(text, **options):
    Path("train.py").touch()
    Path("job.pai").write_text(textwrap.dedent(text).lstrip("\n"))
    return load_job_file("job.pai", **options)


@pytest.fixture
def bucket(tmp_path):
    (tmp_path / "bucket/in").mkdir(parents=True)
    (tmp_path / "bucket/in/a.txt").write_text("first")
    return tmp_path / "bucket"


def test_the_sample_learns_and_leaves_its_model_in_the_bucket(docker, workspace, bucket):
    job = ROOT / "samples/alibaba_pai/job.pai"
    result = command("submit", job, "--bucket", f"shapes={bucket}", "--wait", "--json")
    assert workspace.get_run(json.loads(result.stdout)["id"]).get_metrics()["accuracy"] > 0.9
    assert (bucket / "model/model.ckpt-60.index").exists()


@pytest.mark.parametrize("name", ["tensorflow1150", "tensorflow1110"])
def test_every_gfile_call_works_by_flag_and_by_literal_path(docker, workspace, bucket, name):
    Datastore.register_folder(workspace, "pictures", bucket)
    run = load(f"""
        pai -name {name} -Dscript=file://{ROOT}/tests/probes/oss_probe.py
          -Dbuckets='oss://pictures.oss-cn-hangzhou.aliyuncs.com/in/?access_key_id=me&access_key_secret={KEY}'
          -DcheckpointDir=oss://pictures/new/model;
    """).submit()
    finish(run)
    assert (bucket / "new/model/example.txt").read_text() == "hello world"
    assert (bucket / "literal/new/copy.txt").read_text() == "first"
    assert "--bucket unknown=PATH_OR_URL" in run.get_metrics()["unknown"]
    assert not [path for path in workspace.path.rglob("*") if path.is_file() and KEY.encode() in path.read_bytes()]


def test_an_archive_in_a_bucket_runs_as_a_cluster_that_ends_with_its_workers(docker, bucket):
    script = """
        import argparse, os, socket, time, helper
        parser = argparse.ArgumentParser()
        for name in "job_name task_index ps_hosts worker_hosts checkpointDir note rate".split():
            parser.add_argument("--" + name)
        flags = parser.parse_args()
        host, port = flags.ps_hosts.split(":")
        with socket.socket() as link:
            if flags.job_name == "ps":
                link.bind((host, int(port)))
                link.listen(5)
                time.sleep(900)
            while link.connect_ex((host, int(port))):
                time.sleep(0.05)
        with open(flags.checkpointDir + flags.task_index, "w") as file:
            print(helper.WORD, flags.note, flags.rate, len(set(flags.worker_hosts.split(","))), file=file)
    """
    pack(bucket / "code.tar.gz", ("src/main.py", textwrap.dedent(script)), ("src/helper.py", "WORD = 'packed'"))
    Path("parameters.txt").write_text('# tuned\nrate = "0.1"\n')
    text = r"""
        pai -name tensorflow1150 -Dscript='oss://b/code.tar.gz' -DentryFile='./src/main.py'
          -Dcluster='{\"ps\": {\"count\": 1}, \"worker\": {\"count\": 2, \"gpu\": 0}}'
          -DhyperParameters=file:///home/author/parameters.txt
          -DuserDefinedParameters='--note="a; $HOME `b`"' -DcheckpointDir='oss://b/out/';
    """
    finish(load(text, buckets={"b": str(bucket)}).submit())
    written = {path.name: path.read_text() for path in (bucket / "out").iterdir()}
    assert written == dict.fromkeys("01", "packed a; $HOME `b` 0.1 2\n")


@pytest.mark.slow
def test_the_pages_snippets_run(docker, shared, bucket):
    """Added: what the page leaves to the reader. Mended: the batch size, which it declares as a string."""
    import matplotlib.image

    for number in range(3):
        matplotlib.image.imsave(bucket / f"in/{number}.jpg", [[number, 1], [2, 3]])
    page = (shared / "sources/alibaba-pai-tensorflow.txt").read_text()
    spans = [
        r"import tensorflow as tf\n.*?in buckets\.",
        r"  for path in files:.*?are used\.",
        r"  reader = tf.*?the results\.",
        r"  tf.gfile.FastGFile\(FLAGS.*?'hello world'\)",
    ]
    lines = [textwrap.dedent(re.search(span, page, re.DOTALL)[0]) for span in spans]
    lines += ["print(images.shape, open(FLAGS.checkpointDir + 'example.txt').read())"]
    lines += ["tf.gfile.Remove(FLAGS.checkpointDir + 'example.txt'); open('example.txt', 'w').write('copied')"]
    lines += [page.rstrip().rpartition("\n")[2].strip()]
    script = "\n".join(["import os", *lines]).replace("XXX", "0; image_content.set_shape([2, 2, 3])")
    Path("page.py").write_text(script.replace("DEFINE_string('batch_size', '15'", DECLARATIONS))
    text = "pai -name tensorflow1150 -Dscript=page.py -Dbuckets=oss://b/in/ -DcheckpointDir=oss://b/model/;"
    run = load(text, buckets={"b": str(bucket)}).submit()
    finish(run)
    assert "(15, 2, 2, 3) hello world" in logs(run)
    assert (bucket / "model/example.txt").read_text() == "copied"


DECLARATIONS = "DEFINE_string('checkpointDir', '', ''); tf.flags.DEFINE_integer('batch_size', 15"


@pytest.mark.parametrize(
    "text",
    [
        """pai -name tensorflow1150 -Dscript=a.py -Dcluster={"worker": {"count": 2}} -Dtags="x;y" """,
        r"""use p; set odps.a=b;
            -- a comment, which isn't code
            PAI -name 'tensorflow1150' -Dscript= "a.py"  # another
              -Dcluster="{\"worker\": {\"count\": 2}}" \
              -Dtags='x;y';
        """,
        r"""odpscmd --config=c.ini -e "use p;
            pai -name tensorflow1150 -Dscript='a.py' -Dcluster='{\\\"worker\\\": {\\\"count\\\": 2}}' -Dtags='x;y';"
        """,
    ],
)
def test_each_spelling_says_the_same(text):
    load(text)
    values = {key: setting.value for key, setting in read_command(Path("job.pai")).items()}
    assert values == {"name": "tensorflow1150", "script": "a.py", "cluster": '{"worker": {"count": 2}}', "tags": "x;y"}


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ("-Dtables=odps://p/tables/t", "-Dtables names MaxCompute storage, which is not supported"),
        ("-Dscript=b.py", "-Dscript repeats line 1"),
        ("-DgpuRequired=one", "-DgpuRequired is not a whole number"),
        ("-Dcluster='{worker}'", "-Dcluster is not valid JSON"),
        ('-Dcluster={"workers": {}}', "-Dcluster has the unknown role 'workers'"),
        ('-Dcluster={"worker": {"count": -1}}', "-Dcluster's worker.count is not a whole number"),
        ('-Dcluster={"ps": {}}', "-Dcluster needs a worker"),
        (f"-Dbuckets='oss://b/?access_key_secret={KEY}", "-Dbuckets has no = or an unclosed quote"),
        (f"-Dbuckets=oss://other/?access_key_secret={KEY}", "-Dbuckets: nothing says where oss://other/ is"),
        ("-Dbuckets=/data", "-Dbuckets: a URL is not of the form"),
        ("-DcheckpointDir=oss://b/../up/", "-DcheckpointDir: a key in oss://b/ cannot be '../up/'"),
        ("""-DuserDefinedParameters='--a="b' """, "-DuserDefinedParameters has an unclosed quote"),
        ("-DhyperParameters=none.txt", "-DhyperParameters names no file"),
        ("stray", "a word is not an option"),
        ("; pai -name tensorflow", "pai starts a second command"),
        ("; drop table t", "this statement is not"),
    ],
)
def test_a_malformed_command_names_its_option_and_line(bucket, more, message):
    with pytest.raises(ConfigurationError, match=re.escape(f"job.pai, line 2: {message}")) as caught:
        load(f"{START}\n{more};", buckets={"b": str(bucket)}).plan()
    assert KEY not in str(caught.value)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("pai -name xgboost -Dscript=train.py;", "-name is 'xgboost', which is not supported"),
        ("pai -name tensorflow1150;", "pai has no -Dscript"),
        ("pai -name tensorflow1150 -Dscript=code.tar.gz;", "-Dscript is an archive"),
        (
            "pai -name tensorflow1150 -Dscript=code.tar.gz -DentryFile=../a.py;",
            "-DentryFile: the file '../a.py' is out",
        ),
        ("pai -name tensorflow1150 -Dscript=code.tar.gz -DentryFile=b.py;", "-DentryFile: the file 'b.py' is not in"),
    ],
)
def test_a_wrong_algorithm_or_script_is_named(text, message):
    pack("code.tar.gz", ("a.py", "pass"))
    with pytest.raises(ConfigurationError, match=re.escape(f"job.pai, line 1: {message}")):
        load(text).plan()


def test_a_remote_bucket_is_bound_by_the_folders_that_are_named():
    Path("code.py").write_text("NAMES = 'oss://b/lists/names.txt', 'oss://absent/x/'")
    text = """
        pai -name tensorflow140 -Dscript=code.py -Dbuckets=oss://b/in/a/,oss://b/in/ -DcheckpointDir=oss://b/out
          -DuserDefinedParameters='--init oss://b/in/old/model.ckpt' -DautoStrategy=true;
    """
    plan = load(text, buckets={"b": "s3://store/root"}).plan()
    assert [each.places[0].url for each in plan.job.data] == [f"s3://store/root/{x}" for x in ("in", "out", "lists")]
    assert plan.job.roles[0].arguments == [
        "--buckets=${ESTIMATORS_OSS_0}/a/,${ESTIMATORS_OSS_0}/",
        "--checkpointDir=${ESTIMATORS_OSS_1}/",
        "--init",
        "${ESTIMATORS_OSS_0}/old/model.ckpt",
    ]
    assert list(plan.source.files) == ["code.py"]
    for warning in ("tensorflow140 runs on TensorFlow 1.10", "-DautoStrategy has no effect"):
        assert warning in str(plan)
    assert "a copy of oss://b/in/, oss://b/out/, oss://b/lists/." in plan.warnings[-1]
    assert "removes or renames" not in str(load(text, buckets={"b": "."}).plan())


def test_a_clusters_resources_are_added_up():
    roles = {"ps": {"cpu": 50, "memory": 100}, "worker": {"count": 2, "cpu": 20, "memory": 200, "gpu": 50}}
    job = load(f"{START} -Dcluster='{json.dumps(roles)}';").plan().job
    assert (job.cores, job.memory, job.gpus) == (1, "500m", 1)


@pytest.mark.parametrize(
    "text", [f"{START} -Dbuckets=oss://b/in/?access_key_secret={KEY};", f'odpscmd -u me -p {KEY} -e "{START};"']
)
def test_with_source_the_whole_folder_goes_but_not_the_key(bucket, text):
    Path(".amlignore").write_text("*\n!train.py\n!job.pai\n!helper.py\n")
    Path("helper.py").touch()
    plan = load(text, source_directory=".", buckets={"b": str(bucket)}).plan()
    assert sorted(plan.source.files) == ["helper.py", "train.py"]
    assert KEY not in str(plan)
