"""What OpenPAI's job files are read as. Nothing here runs."""

import json
import re
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from estimators import ConfigurationError, UnsupportedError
from estimators.legacy import job_files
from estimators.legacy.job_files import load_job_file
from estimators.legacy.openpai.reading import read_job_file
from estimators.runtime.system import usable_cores
from tests.support import command

V1 = """{ // a comment with "quotes", and a { brace
  "jobName": "first", /* another,
     over two lines */ "image": "team/image:1",
  "taskRoles": [
    {"name": "a", "command": "curl http://localhost/a /* b */"},
    {
      "name": "b",
      "cpuNumber": 1,
      "portList": [{"label": "web", "beginAt": "8000", "portNumber": 2.0}],
      "command": "true"
    }
  ]
}
"""
V2 = """protocolVersion: 2
name: second
type: job
prerequisites:
  - {name: image, type: dockerimage, uri: "team/image:1"}
  - {name: set, type: data, uri: [first, second]}
taskRoles:
  a:
    instances: 2
    dockerImage: image
    data: set
    resourcePerInstance: {cpu: 1, memoryMB: 512, gpu: 0}
    commands:
      - echo one
"""
REFUSED = {"serving.tensorflow.json": "retryCount -2", "horovod-pytorch-synthetic-benchmark.yaml": "ssh between tasks"}


def write(text, name="job.txt"):
    Path("job").mkdir(exist_ok=True)
    Path("job", name).write_text(text)
    return Path("job", name).absolute()


def test_every_real_file_says_what_it_says_or_is_refused(shared, monkeypatch):
    monkeypatch.setenv("ESTIMATORS_CPU", "1")
    files = sorted(shared.glob("files/openpai-*/*"))
    assert len(files) >= 13
    for file in files:
        if file.name in REFUSED:
            with pytest.raises(UnsupportedError, match=rf"line \d+: .*{REFUSED[file.name]}"):
                load_job_file(file)
            continue
        if file.suffix == ".json":
            raw = json.loads(re.sub(r"(?m)^\s*//.*", "", file.read_text()))
            fields = ("name", "taskNumber", "cpuNumber", "memoryMB", "gpuNumber", "command")
            expected = [tuple(role[key] for key in fields) for role in raw["taskRoles"]]
        else:
            raw, expected = YAML(typ="safe").load(file), []
            for name, role in raw["taskRoles"].items():
                sizes = (role["resourcePerInstance"][key] for key in ("cpu", "memoryMB", "gpu"))
                expected.append((name, role["instances"], *sizes, "\n".join(["set -e", *role["commands"]])))
        config = load_job_file(file)
        found = [(r.name, r.tasks, r.cores, r.memory_mb, r.gpus, r.script) for r in config.description.roles]
        assert (config.name, found) == (raw.get("jobName", raw.get("name")), expected)
        for role, (name, tasks, *_, script) in zip(config.plan().job.roles, expected, strict=True):
            assert (role.name, role.replicas) == (name, tasks)
            assert f"\n{script}\n" in role.shell_text


@pytest.mark.parametrize(
    ("text", "dialect"),
    [
        (V1, job_files.OPENPAI),
        (f"# a comment\n---\n{V2}", job_files.OPENPAI),
        (json.dumps(YAML(typ="safe").load(V2)), job_files.OPENPAI),
        ('{"image": "a" "taskRoles": []}', job_files.OPENPAI),
        ("-- a comment\nuse project;\npai -name tensorflow;", job_files.ALIBABA),
        ("script: a.py\nenvironmentVariables:\n  jobName: x\n", job_files.RUN_CONFIGURATION),
        ('{"script": "a.py", "environmentVariables": {"a": 1,\n"jobName": "x"}}', job_files.RUN_CONFIGURATION),
        ("command: |\n  pai -name x\n", job_files.RUN_CONFIGURATION),
        ("", job_files.RUN_CONFIGURATION),
    ],
)
def test_a_file_is_known_by_its_content(text, dialect):
    assert job_files.dialect_of(text) == dialect


def test_a_pasted_run_configuration_starts_its_paths_at_base(source):
    folder = source()
    config = load_job_file(write("sourceDirectory: src\nscript: train.py\n"), base=folder.parent)
    assert config.plan().source.root == folder


def test_comments_go_and_what_looks_like_one_in_a_string_stays():
    first, second = read_job_file(write(V1)).roles
    assert first.script == "curl http://localhost/a /* b */"
    assert (first.tasks, first.memory_mb, first.shm_mb, first.min_failed, first.min_succeeded) == (1, 100, 64, 1, None)
    assert second.ports == {"web": (2, 8000), "http": (1, 0), "ssh": (1, 0)}


@pytest.mark.parametrize(
    ("text", "old", "new", "message"),
    [
        (V1, '"cpuNumber": 1', '"cpuNumber": 1.5', "line 8: taskRoles[1].cpuNumber cannot be 1.5"),
        (V1, '"cpuNumber"', '"cpuNumbr"', "line 8: taskRoles[1].cpuNumbr is not a field"),
        (V1, '"cpuNumber": 1', '"shmMB": 101', "line 8: taskRoles[1].shmMB is 101, more than memoryMB"),
        (V1, '"cpuNumber": 1', '"name": "c"', 'line 8: "name" is given twice'),
        (V1, '"name": "b"', '"name": "a"', "line 7: taskRoles[1].name repeats 'a'"),
        (V1, '"command": "true"', '"taskNumber": 1', "line 6: taskRoles[1].command is missing"),
        (V1, '"web"', '"a b"', "line 9: taskRoles[1].portList[0].label cannot be 'a b'"),
        (V1, "8000", "65535", "line 9: taskRoles[1].portList[0] goes past port 65535"),
        (V1, '"cpuNumber": 1,', '"cpuNumber": 1', 'line 9, column 7, after "cpuNumber", is not valid JSON'),
        (V1, '"team/image:1"', '"--privileged"', "line 3: image cannot be"),
        (V2, "Version: 2", "Version: 3", "line 1: protocolVersion cannot be 3"),
        (V2, "type: job", "type: job\nowner: me", "line 4: owner is not a field"),
        (V2, "instances: 2", "instances: 0", "line 9: taskRoles.a.instances cannot be 0"),
        (V2, "dockerImage: image", "dockerImage: imge", "line 10: taskRoles.a.dockerImage is 'imge'"),
        (V2, "set, type: data", "image, type: dockerimage", "line 6: prerequisites[1].name repeats"),
        (V2, ", gpu: 0", "", "line 12: taskRoles.a.resourcePerInstance.gpu is missing"),
        (V2, "echo one", "echo a: b", "line 14: taskRoles.a.commands[0] is not text"),
        (V2, "\n      - echo one", " echo", "line 13: taskRoles.a.commands is not a list"),
        (V2, "  a:", "  a-b:", "line 8: taskRoles.a-b cannot have that name"),
        (V2, "type: job", "type: job\ndefaults: {deployment: x}", "line 4: defaults.deployment is 'x'"),
        (V2, "    data: set", "   data: set", "line 11 is not valid YAML"),
    ],
    ids=lambda value: "" if "\n" in value else value[:30],
)
def test_a_malformed_file_names_its_field_and_line(text, old, new, message):
    with pytest.raises(ConfigurationError, match=re.escape(f"job.txt, {message}")):
        load_job_file(write(text.replace(old, new)))


@pytest.mark.parametrize("secrets", ["{a: hush, a: hush}", "{a: *hush}", '{a: "hush\\0"}', "hush", "{a: !hush x}"])
def test_no_error_quotes_a_secret(secrets):
    with pytest.raises(ConfigurationError, match="line 15") as caught:
        load_job_file(write(f"{V2}secrets: {secrets}\n"))
    assert "hush" not in str(caught.value)


def test_two_images_are_refused():
    text = V2.replace("prerequisites:", "prerequisites:\n  - {name: other, type: dockerimage, uri: other}")
    text += "  b: {dockerImage: other, resourcePerInstance: {cpu: 1, memoryMB: 512, gpu: 0}, commands: [ls]}"
    with pytest.raises(UnsupportedError, match=r"line 16: taskRoles\.b\.dockerImage is a second image"):
        load_job_file(write(text))


@pytest.mark.parametrize(
    ("value", "text"),
    [
        ("1e-3", "0.001"),
        ("1e-7", "1e-7"),
        ("2.0", "2"),
        ("1.0e+5", "100000"),
        ("'2.0'", "2.0"),
        ("0", "0"),
        ("0x1F", "31"),
        ("False", "false"),
        ("[1, a]", "1,a"),
        ("""'<a> & "$b"'""", '<a> & "$b"'),
        ("'<% $data.uri[0] %>'", "<% $data.uri[0] %>"),
        ("null", "<%$parameters.x%>"),
    ],
)
def test_a_parameter_is_written_as_openpai_wrote_it(value, text):
    job = V2.replace("one", "<%$parameters.x%> <% $data.uri[1] %>") + f"parameters:\n  x: {value}\n"
    assert read_job_file(write(job)).roles[0].script == f"set -e\necho {text} second"


def test_a_deployment_adds_its_commands_and_an_unknown_name_warns():
    deployment = "deployments: [{name: d, taskRoles: {a: {preCommands: [before], postCommands: [<% $x.y %>]}}}]"
    job = read_job_file(write(f"{V2}{deployment}\ndefaults: {{deployment: d}}"))
    assert job.roles[0].script == "set -e\nbefore\necho one\n<% $x.y %>"
    assert job.warnings == ["<% $x.y %> names nothing, and stays as it is."]


@pytest.mark.parametrize(
    ("completion", "rules"),
    [
        ("{}", (1, 2)),
        ("{minFailedInstances: null, minSucceededInstances: 1}", (1, 1)),
        ("{minFailedInstances: -1, minSucceededInstances: -1}", (None, None)),
    ],
)
def test_completion_rules_have_the_defaults_of_release_1_8(completion, rules):
    (role,) = read_job_file(write(f"{V2}    completion: {completion}\n")).roles
    assert (role.min_failed, role.min_succeeded) == rules


@pytest.mark.parametrize(
    ("image", "entry"),
    [
        ("openpai/pai.example.keras.tensorflow:stable", "keras-tensorflow-2.2.4"),
        ("docker.io/openpai/pai.example.keras.cntk", "keras-cntk-2.2.4"),
        ("openpai/pai.example.chainer", "chainer-5.1.0"),
        ("openpai/pai.example.tensorflow", "tensorflow-1.13"),
        ("openpai/pai.example.tensorflow-serving", None),
        ("mine/pai.example.chainer", None),
    ],
)
def test_the_example_images_are_catalogue_entries(image, entry):
    job = load_job_file(write(V1.replace("team/image:1", image))).plan().job
    assert (job.container.image, job.packages.entry) == ((None, entry) if entry else (image, "python-3.8"))
    assert job.container.as_root


def test_a_login_may_use_secrets_and_stays_out_of_the_plan():
    auth = 'auth: {username: me, password: "<% $secrets.key %>", registryuri: "https://registry.invalid/v1/"}'
    text = V2.replace('"team/image:1"', f'"registry.invalid/image:1", {auth}') + "secrets: {key: hush-hush}"
    config = load_job_file(write(text))
    registry = config.run_config.environment.docker.base_image_registry
    assert (registry.address, registry.username, registry.password) == ("registry.invalid", "me", "hush-hush")
    assert "hush" not in str(config.plan()) + str(config.plan().to_dict())


def test_the_machine_caps_a_job_and_cpu_drops_its_gpus():
    big = V2.replace("cpu: 1, memoryMB: 512, gpu: 0", "cpu: 4096, memoryMB: 99000000, gpu: 4")
    plan = json.loads(command("plan", write(big), "--cpu", "--json").stdout)
    for warning in ("asks for 4096 cores", "asks for 99,000,000 MiB", "runs on the CPU"):
        assert warning in str(plan["warnings"])
    gpus, cores, memory, _ = map(int, plan["topology"]["roles"][0]["templates"]["PAI_RESOURCE"].split(","))
    assert (gpus, cores) == (0, usable_cores())
    assert memory < 99_000_000


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--", "--epochs"], "takes no further arguments"),
        (["--bucket", "a=."], "--bucket is for an Alibaba PAI command"),
        (["--bucket", "a"], "NAME=PATH_OR_URL"),
        (["--target", "nowhere"], "nowhere"),
    ],
)
def test_an_option_that_does_not_fit_is_refused(options, message):
    assert message in command("plan", write(V1), *options, status=1).stderr


def test_a_secret_among_the_variables_is_warned_of():
    text = V1.replace('"taskRoles"', '"jobEnvs": {"DB_PASSWORD": "hunter2-x", "RATE": 0.1}, "taskRoles"')
    (warning,) = (each for each in load_job_file(write(text)).plan().warnings if "jobEnvs" in each)
    assert "DB_PASSWORD looks like a secret" in warning and "hunter2" not in warning
