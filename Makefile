PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
READY := $(VENV)/ready
# The peers pin old packages, and an editable install's import hook would slow every Python on both sides.
BENCH_VENV := .venv-bench
# Tests spend much of their time waiting. Those that share a service stay in one process.
WORKERS ?= --numprocesses=3 --dist=loadgroup
# These run alone: Chromium drops its requests whenever another test's container changes the machine's network.
BROWSER_TESTS := tests/test_ui_browser.py

.PHONY: demo test test-all lint bench catalogue locks schema cluster cluster-down

$(READY): setup.py
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(READY)-dev: $(READY)
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@

$(BENCH_VENV)/ready: setup.py benchmarks/requirements.txt
	$(PYTHON) -m venv $(BENCH_VENV)
	$(BENCH_VENV)/bin/python -m pip install --quiet '.[all]' --requirement benchmarks/requirements.txt
	touch $@

demo: $(READY)
	$(BIN)/python samples/demo.py

test: $(READY)-dev
	$(BIN)/python -m pytest $(WORKERS) --ignore=$(BROWSER_TESTS) -m 'not slow'
	$(BIN)/python -m pytest $(BROWSER_TESTS)

test-all: $(READY)-dev
	$(BIN)/python -m pytest $(WORKERS) --ignore=$(BROWSER_TESTS)
	$(BIN)/python -m pytest $(BROWSER_TESTS)

lint: $(READY)-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(BENCH_VENV)/ready
	PYTHONPATH="$(CURDIR)" $(BENCH_VENV)/bin/python -m benchmarks $(ONLY)

catalogue: $(READY)
	$(BIN)/python -m tools.check_catalogue $(ONLY)

locks: $(READY)
	$(BIN)/python -m tools.parse_catalogue
	$(BIN)/python -m tools.write_locks $(ONLY)

schema: $(READY)
	$(BIN)/python -m estimators.config.schema > run_configs/schema.json

cluster: $(READY)
	$(BIN)/python -m tools.clusters up $(KIND)

cluster-down: $(READY)
	$(BIN)/python -m tools.clusters down $(KIND)
