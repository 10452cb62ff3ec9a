# Every target sets up what it needs in .venv. PYTHON picks the interpreter (3.11 or later).
PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: kernels test test-slow test-cuda fuzz demo paper bench lint

# The general kernels for this CPU. Those that match the sources are not built again.
kernels: $(VENV)/dev.stamp
	$(BIN)/python -m hmrnn_core.kernels.compile --host

test: kernels
	$(BIN)/python -m pytest -n 2 --dist worksteal -m "not slow"

# Packaging, C programs, other CPUs and the CUDA compiler.
test-slow: $(VENV)/dev.stamp
	$(BIN)/python -m hmrnn_core.kernels.compile
	$(BIN)/python -m pytest -n 2 --dist worksteal -m slow

test-cuda: kernels
	$(BIN)/python -m pytest -n 2 tests/cuda

fuzz: kernels
	$(BIN)/python -m tests.fuzz --cases 200000

demo: kernels
	$(BIN)/python examples/demo.py

paper: kernels
	$(BIN)/python -m examples.paper

bench: kernels $(VENV)/peers.stamp
	$(BIN)/python -m bench

lint: $(VENV)/dev.stamp
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/dev.stamp: pyproject.toml setup.py constraints.txt | $(BIN)/python
	$(INSTALL) --editable '.[cuda,dev]'
	touch $@

$(VENV)/peers.stamp: bench/requirements.txt $(VENV)/dev.stamp
	$(INSTALL) --requirement bench/requirements.txt
	touch $@
