"""Exports, read back by the csv module and by TensorBoard itself."""

import csv
import io
import json
import math
import os
import re
import subprocess
import sys
import time
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import pytest
from matplotlib.figure import Figure
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from estimators.runtime.run import Run
from tests.support import command, until
from tests.ui_support import logging_run


@pytest.fixture
def run(workspace):
    with logging_run(workspace, "exported") as run:
        for step in (-1, 10, 2**40):
            Run(run._folder, 0).log("loss", 0.5, step=step)
        Run(run._folder, 1).log("loss", 7)
        run.log_list("größe, odd", [math.nan, 1e300, 0.1])
        run.log_table("table", {"x": [1]})
        run.log("note", '=1+1\n"so"')
        run.log("matrix", {"cells": [1, 2]})
        run.log_image("sample", plot=Figure(figsize=(1, 1), dpi=20))
    return run


def test_csv_has_every_point_of_every_rank(run, workspace):
    logging_run(workspace, "other").log("loss", 1)
    command("export", "--experiment=exported", "--csv=out/metrics.csv")
    rows = list(csv.DictReader(io.StringIO(Path("out/metrics.csv").read_text("utf-8"))))
    assert [(row["rank"], row["metric"], row["step"], row["value"]) for row in rows[:-1]] == [
        *(("0", "loss", str(step), "0.5") for step in (-1, 10, 2**40)),
        ("1", "loss", "0", "7"),
        *(("client", "größe, odd", str(step), value) for step, value in enumerate(["nan", "1e+300", "0.1"])),
        ("client", "table/x", "0", "1"),
        ("client", "note", "0", '\'=1+1\n"so"'),
        ("client", "matrix", "0", '{"cells": [1, 2]}'),
    ]
    assert {row["run"] for row in rows} == {run.id} and rows[0]["time"] >= run.get_details()["createdTimeUtc"][:19]
    assert list(csv.DictReader(io.StringIO(command("export", run.id[-8:]).stdout))) == rows


def test_tensorboards_reader_has_the_same_points(run):
    for _ in range(2):  # A second export replaces the first.
        written = json.loads(command("export", "--tensorboard=board", "--json").stdout)
    assert sorted(written) == sorted(str(path) for path in Path("board").rglob("*") if path.is_file())
    events = EventAccumulator(f"board/{run.id}").Reload()
    assert [(each.step, each.value) for each in events.Scalars("loss")] == [(-1, 0.5), (10, 0.5), (2**40, 0.5)]
    assert 0 < time.time() - events.Scalars("loss")[0].wall_time < 3600
    assert [each.value for each in events.Scalars("größe, odd")] == pytest.approx(
        [math.nan, math.inf, 0.1], nan_ok=True
    )
    assert events.Images("sample")[0].encoded_image_string.startswith(b"\x89PNG")
    assert events.Tensors("note")[0].tensor_proto.string_val == [b'=1+1\n"so"']
    assert [each.value for each in EventAccumulator(f"board/{run.id}/rank-1").Reload().Scalars("loss")] == [7]


def test_tensorboard_serves_the_export(run):
    command("export", run.id, "--tensorboard=board")
    line = [sys.executable, "-m", "tensorboard.main", "--logdir=board", "--host=127.0.0.1", "--port=0"]
    with subprocess.Popen([*line, "--load_fast=false"], stderr=subprocess.PIPE, text=True) as board:
        try:
            address = next(filter(None, (re.search(r"http://127\.0\.0\.1:\d+", each) for each in board.stderr)))[0]

            def tags(plugin):
                with build_opener(ProxyHandler({})).open(f"{address}/data/plugin/{plugin}/tags") as answer:
                    return set(json.load(answer).get(run.id, ()))

            assert until(lambda: tags("images")) == {"sample"}
            assert (tags("scalars"), tags("text")) == ({"loss", "größe, odd", "table/x"}, {"note", "matrix"})
        finally:
            board.kill()  # It does not always end at SIGTERM.


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["nothing", "--csv=kept.csv"], "There is no run 'nothing'"),
        (["--filter=loss>9", "--csv=kept.csv"], "no run to export"),
        (["x", "--experiment=y"], "both named and searched for"),
        (["--csv=."], "is a folder"),
        (["--tensorboard=kept.csv"], "is a file"),
    ],
)
def test_a_bad_export_changes_nothing(arguments, words):
    Path("kept.csv").write_text("kept")
    assert words in command("export", *arguments, status=1).stderr
    assert Path("kept.csv").read_text() == "kept"


def test_csv_is_written_through_a_link_and_into_a_pipe(run):
    Path("link.csv").symlink_to("real.csv")
    os.mkfifo("pipe")
    with open(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as pipe:
        for name in ("link.csv", "pipe"):
            command("export", f"--csv={name}")
        assert pipe.read() == Path("real.csv").read_bytes() != b""
    assert Path("link.csv").is_symlink() and Path("pipe").is_fifo()
