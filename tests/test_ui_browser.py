"""The page in Debian's headless Chromium, over real runs."""

import json
import re
import shutil
from pathlib import Path

import pytest
from matplotlib.figure import Figure
from playwright.sync_api import expect, sync_playwright

from estimators import Resources
from estimators.runtime.system import usable_cores
from estimators.tuning import GridParameterSampling, HyperDriveConfig, PrimaryMetricGoal, choice
from tests.support import ROOT, finish, missing_service, plain, two_ranks, until
from tests.ui_support import JOB, MARKUP, logging_run, serving, written_run

pytestmark = pytest.mark.xdist_group("browser")
# It only ends a hang.
PATIENCE_MS = 180_000
expect.set_options(timeout=PATIENCE_MS)
CURVE = """
    import sys
    from estimators import Run
    rate = float(sys.argv[2])
    for step in range(10):
        Run.get_context().log("loss", 1 / (1 + rate * step))
"""
COLOURED_PIXELS = """([canvas, colour]) => {
    const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    const matches = (_, at) => colour.every((each, k) => Math.abs(data[at * 4 + k] - each) < 9);
    return new Uint32Array(data.buffer).filter(matches).length;
}"""
BLUE, ORANGE = (0x2F, 0x62, 0xE0), (0xE8, 0x71, 0x0A)


# Not for the session: Playwright's event loop would be in the way of other tests' own.
@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or missing_service("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def page(browser):
    """Signed in. No script may fail, break the content policy, or ask another host for anything."""
    with serving() as server, browser.new_context(base_url=server.origin) as context:
        page, faults = context.new_page(), []
        page.set_default_timeout(PATIENCE_MS)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda message: "Content Security" in message.text and faults.append(message.text))
        page.on("request", lambda request: request.url.startswith(server.origin) or faults.append(request.url))
        page.on("dialog", lambda dialog: dialog.accept())
        page.goto(server.url)
        expect(page).to_have_url(f"{server.origin}/")
        yield page
        assert not faults


def chart(page, name):
    card = page.locator(".chart").filter(has=page.get_by_text(name, exact=True))
    card.scroll_into_view_if_needed()
    return card


def is_drawn(card, colour):
    return card.page.evaluate(COLOURED_PIXELS, [card.locator("canvas").element_handle(), colour]) > 50


def gets_drawn(card, colour):
    """A chart is painted a frame or more after it is laid out."""
    return until(lambda: is_drawn(card, colour), 60)


def test_runs_are_filtered_sorted_and_paged(page, workspace):
    expect(page.get_by_text("No runs yet")).to_be_visible()
    for number in range(120):
        facts = {"status": "Failed" if number % 10 == 0 else "Completed", "experiment": f"study {number % 2}"}
        written_run(workspace, number, {"model": f"net {number % 3}"}, {"accuracy": number * 7 % 120 / 120}, **facts)
    names = page.locator("td.name")
    expect(page.get_by_text("1\N{EN DASH}50 of 120")).to_be_visible()  # With no reload.
    page.get_by_role("link", name="Last").click()
    expect(names).to_have_text([f"run_{number}" for number in range(19, -1, -1)])
    page.get_by_role("link", name="accuracy").click()
    expect(names.first).to_have_text("run_17")
    page.get_by_label("Filter").fill("accuracy>0.9")
    page.keyboard.press("Enter")
    expect(names).to_have_count(11)
    page.get_by_role("link", name="model net 2").first.click()
    expect(names).to_have_text(["run_17", "run_68", "run_119", "run_50"])
    page.get_by_label("Experiment").select_option("study 0")
    expect(names).to_have_text(["run_68", "run_50"])
    page.get_by_role("link", name="Failed 1").click()
    expect(names).to_have_text(["run_50"])
    page.get_by_label("Filter").fill("accuracy>high")
    page.keyboard.press("Enter")
    expect(page.get_by_text("compares with what is not a number")).to_be_visible()


def test_a_live_run_is_followed_rank_by_rank_and_canceled(page, source, tmp_path):
    script = f"""
        import os, time
        from estimators import Run
        rank, run = int(os.environ["ESTIMATORS_RANK"]), Run.get_context()
        for part in (1, 2):
            run.log_list("loss", [rank + part, rank + part * 3])
            print("10%\\r\\x1b[1mpart", part, "of rank", rank, flush=True)
            while not os.path.exists({str(tmp_path)!r} + "/go-%d" % part):
                time.sleep(0.05)
    """
    run = two_ranks(source(script), use_docker=False).submit()
    page.goto(f"/runs/{run.id}")
    log, loss = page.locator("#log pre"), page.locator(".chart")
    expect(log).to_have_text("part 1 of rank 0")
    expect(loss).to_have_attribute("data-points", "2")
    page.get_by_role("button", name="rank 1").click()
    expect(log).to_have_text("part 1 of rank 1")
    (tmp_path / "go-1").touch()
    expect(log).to_have_text("part 1 of rank 1 part 2 of rank 1")
    expect(loss).to_have_attribute("data-points", "4")
    assert gets_drawn(loss, BLUE) and not is_drawn(loss, ORANGE)
    with page.expect_response(re.compile("ranks=all")):
        page.get_by_label("Every rank").check()
    page.wait_for_function(f"(given) => ({COLOURED_PIXELS})([document.querySelector('canvas'), given])", arg=ORANGE)
    page.get_by_role("button", name="Cancel").click()
    expect(page.locator("h1 .status")).to_have_text("Canceled")
    expect(page.locator("#timeline li")).to_contain_text(["Queued", "Preparing", "Running", "Finalizing", "Canceled"])
    assert run.get_status() == "Canceled"
    page.get_by_role("link", name="Lock").click()
    expect(page.get_by_role("row", name=re.compile(r"^chainer 7\.0\.0"))).to_be_visible()


def test_a_failure_comes_first_and_the_run_can_be_rerun(page, source, workspace):
    run = plain(source("open('outputs/half.txt', 'w').write('so far')\nimport pandaz")).submit()
    finish(run, "Failed")
    page.goto(f"/runs/{run.id}")
    cause = page.locator("#cause")
    expect(cause).to_contain_text(re.compile("rank 0 exited with status 1.*No module named 'pandaz'.*Hint: Add", re.S))
    assert cause.bounding_box()["y"] < page.locator("#timeline").bounding_box()["y"]
    page.get_by_role("link", name="Files").click()
    with page.expect_download() as download:
        page.get_by_role("row", name="outputs/half.txt").get_by_role("link", name="Download").click()
    assert (download.value.suggested_filename, Path(download.value.path()).read_text()) == ("half.txt", "so far")
    page.get_by_role("button", name="Rerun").click()
    expect(page.locator("#head")).to_contain_text(f"rerun of {run.id}")
    assert workspace.get_run(page.url.rpartition("/")[2]).get_details()["rerunOf"] == run.id


def test_what_holds_a_run_up_is_shown(page, source, workspace):
    greedy = plain(source("import time; time.sleep(1000)"), resources=Resources(cores=usable_cores()))
    greedy.submit()
    waiting, away = greedy.submit(), logging_run(workspace)
    record = json.loads((away.path / "run.json").read_text())
    (away.path / "run.json").write_text(json.dumps(record | {"notice": "The host is out of reach."}))
    expect(page.get_by_role("row", name=f"Choose {waiting.id}")).to_contain_text(re.compile("Waiting for .*core"))
    expect(page.get_by_role("row", name=f"Choose {away.id}")).to_contain_text("The host is out of reach.")
    for run, words in ((waiting, "Waiting for"), (away, "out of reach")):
        page.goto(f"/runs/{run.id}")
        expect(page.locator("#news")).to_contain_text(words)


def test_a_long_curve_keeps_its_spike_and_zooms_to_every_point(page, workspace):
    with logging_run(workspace) as run:
        run.log_list("loss", [77 if step == 20_003 else float("nan") if step == 9 else 1 for step in range(40_000)])
        run.log_image("sample", plot=Figure(figsize=(2, 1), dpi=50))
        run.log_table("classes", {"name": ["cat"], "f1": [0.5]})
    page.goto(f"/runs/{run.id}")
    loss = chart(page, "loss")
    expect(loss).to_contain_text("1 not finite")
    assert int(loss.get_attribute("data-points")) < 1100
    box = loss.locator(".u-over").bounding_box()
    middle, height = box["x"] + box["width"] / 2, box["y"] + 50
    page.mouse.move(middle - 5, height)
    page.mouse.down()
    page.mouse.move(middle + 5, height, steps=4)
    with page.expect_response(re.compile("from=")) as zoomed:
        page.mouse.up()
    (line,) = zoomed.value.json()
    assert line["x"] == list(range(int(line["x"][0]), int(line["x"][-1]) + 1)) and 77 in line["y"]
    expect(loss).to_have_attribute("data-points", str(len(line["x"])))
    page.mouse.move(middle, height)
    expect(loss.locator(".tip")).to_contain_text(re.compile(r"step (19,9|20,0)\d\d"))
    for control in (page.get_by_role("button", name="Zoom out"), page.get_by_label("Log scale")):
        with page.expect_response(lambda response: "/curve" in response.url and "from=" not in response.url):
            control.click()
    expect(page.get_by_role("row", name="cat 0.5")).to_be_visible()
    page.get_by_role("link", name="Images").click()
    expect(page.get_by_role("link", name="sample, step 0").locator("img")).to_have_js_property("naturalWidth", 100)


def test_runs_are_compared(page, source):
    first = plain(source(CURVE), script_params={"--rate": 1, "--seed": 0}).submit()
    second = plain(source(CURVE + "    print('edited')"), script_params={"--rate": 3, "--seed": 0}).submit()
    for run, version in ((first, "7.0.0"), (second, "7.8.1")):
        finish(run)
        shutil.copy(ROOT / f"environments/locks/chainer-{version}.cpu.linux-64.json", run.path / "lock.json")
        page.get_by_label(f"Choose {run.id}").check()
    page.get_by_role("link", name="Compare 2").click()
    loss = chart(page, "loss")
    expect(loss).to_have_attribute("data-points", "10")
    assert gets_drawn(loss, BLUE) and gets_drawn(loss, ORANGE)
    expect(page.locator("#legend span:not(.swatch)")).to_have_text([first.id, second.id])
    page.get_by_role("link", name=re.compile(r"^\d+ more$")).click()
    for row in ("loss 0.1 0.0357143", "--rate 1 3", re.compile(r"^chainer 7\.0\.0.* 7\.8\.1")):
        expect(page.get_by_role("row", name=row)).to_be_visible()
    expect(page.get_by_text("--seed")).to_have_count(0)
    expect(page.locator(".diff .added")).to_have_text("+print('edited')")
    with page.expect_download() as download:
        page.get_by_role("link", name="CSV").click()
    assert len(Path(download.value.path()).read_text().splitlines()) == 21
    page.goto("/?q=rate>2")
    expect(page.locator("td.tags a")).to_have_text(["seed 0"])
    expect(page.locator("td.name")).to_have_text([second.id])


def test_extreme_values_are_drawn(page, workspace):
    series = {"flat": [0, 0], "tiny": [1e-300, 1e-30], "huge": [-1e308, 1e308, 1e300], "close": [1e15, 1e15 + 0.125]}
    series |= {"none": [float("nan")] * 2, "near": [1, 1 + 1e-15], "spread": [1e-40, 1e40], "level": [3e-9, 3e-9]}
    with logging_run(workspace) as run:
        for name, values in series.items():
            run.log_list(name, values)
    page.set_viewport_size({"width": 1600, "height": 1400})
    page.goto(f"/runs/{run.id}")
    for scale in ("linear", "log"):
        page.get_by_label("Log scale").set_checked(scale == "log")
        for name in series.keys() - {"none"}:
            expect(chart(page, name)).to_have_attribute("data-scale", "linear" if name == "flat" else scale)
            assert gets_drawn(chart(page, name), BLUE)


def test_a_chart_outlasts_a_dropped_request(page, workspace):
    with logging_run(workspace) as run:
        run.log_list("loss", [3, 2, 1])
    seen = set()

    def drop_the_first(route):
        is_new = route.request.resource_type == "fetch" and route.request.url not in seen
        seen.add(route.request.url)
        route.abort() if is_new else route.continue_()

    page.route("**/*", drop_the_first)
    page.goto(f"/runs/{run.id}")
    expect(chart(page, "loss")).to_have_attribute("data-scale", "linear")


def test_a_sweep_shows_its_trials_and_the_best(page, source):
    sweep = HyperDriveConfig(
        estimator=plain(source(CURVE)),
        hyperparameter_sampling=GridParameterSampling({"--rate": choice(1, 11, 2)}),
        primary_metric_name="loss",
        primary_metric_goal=PrimaryMetricGoal.MINIMIZE,
        max_total_runs=3,
    ).submit("search")
    page.goto(f"/runs/{sweep.id}")
    expect(page.locator("h1 .status")).to_have_text("Completed")
    expect(page.locator("#trials tbody tr")).to_have_text(
        [re.compile(rf"Completed.*\s{n}\s*$", re.S) for n in (11, 2, 1)]
    )
    expect(page.locator("#best")).to_contain_text("0.01 loss")
    expect(chart(page, "loss")).to_have_attribute("data-points", "10")
    page.locator("#best a").click()
    expect(page.locator("h1")).to_contain_text(sweep.get_best_run_by_primary_metric().id)
    page.goto("/?q=rate>5")
    expect(page.locator("td.name")).to_have_count(1)


def test_a_pasted_job_is_planned_and_then_submitted(page, source, workspace):
    source("import sys; print('got', sys.argv[1:])")
    page.get_by_role("link", name="Submit").click()
    text, show, submit = page.get_by_label("Job file"), page.locator("#show-plan"), page.locator("#start")
    text.fill(JOB.replace("train.py", "trian.py"))
    show.click()
    expect(page.get_by_role("alert")).to_contain_text("Did you mean 'train.py'?")
    for arguments in ("[a]", "[b]"):
        text.fill(f"{JOB}arguments: {arguments}")
        expect(submit).to_be_disabled()
        show.click()
        expect(page.locator("#plan")).to_contain_text(f"python train.py {arguments[1]}")
    assert workspace.list_runs() == []
    page.get_by_label("Experiment").fill("pasted")
    submit.click()
    expect(page.locator("#log pre")).to_have_text("got ['b']")
    assert [each.experiment for each in workspace.list_runs()] == ["pasted"]


def test_names_logs_and_outputs_stay_text(page, source):
    drawing = "<svg xmlns='http://www.w3.org/2000/svg'><script>document.documentElement.id='ran'</script></svg>"
    script = f"""
        from estimators import Run
        run, text = Run.get_context(), {MARKUP!r}
        run.log_list(text, [1, 2]); run.log("said", text); run.log_row(text + "table", **{{text: text}})
        run.display_name = run.description = text
        open("outputs/" + text + ".svg", "w").write({drawing!r})
        raise SystemExit(text)
    """
    run = plain(source(script), script_params={"--name": MARKUP}).submit(MARKUP, tags={MARKUP: MARKUP})
    finish(run, "Failed")
    tabs = (f"/runs/{run.id}?tab={tab}" for tab in ("logs", "images", "files", "configuration", "overview"))
    for path in ("/", f"/compare?run={run.id}", "/runs/" + MARKUP, *tabs):
        page.goto(path)
        expect(page.locator("main")).to_contain_text("<img src=x onerror=")
        expect(page.locator("img[src=x]")).to_have_count(0)
    expect(page.locator("#log pre")).to_have_text(MARKUP)
    expect(chart(page, MARKUP)).to_have_attribute("data-points", "2")
    page.get_by_role("link", name="Images").click()
    page.locator(".gallery a").click()
    page.wait_for_url(re.compile(r"\.svg$"))
    assert page.evaluate("[document.documentElement.tagName, document.documentElement.id]") == ["svg", ""]
