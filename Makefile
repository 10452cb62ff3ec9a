# Every target sets up what it needs in .venv. PYTHON picks the interpreter (3.11 or later).
PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: kernels test test-cuda fuzz demo paper bench lint

# Neighbouring tests need the same kernels, so the workers start far apart and compile each once.
test: $(VENV)/dev.stamp
	$(BIN)/python -m pytest -n 2 --dist worksteal

test-cuda: $(VENV)/dev.stamp
	$(BIN)/python -m pytest -n 2 tests/cuda

fuzz: $(VENV)/dev.stamp
	$(BIN)/python -m tests.fuzz --cases 200000

demo: $(VENV)/dev.stamp
	$(BIN)/python examples/demo.py

paper: $(VENV)/dev.stamp
	$(BIN)/python -m examples.paper

bench: $(VENV)/peers.stamp
	$(BIN)/python -m bench

lint: $(VENV)/dev.stamp
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/dev.stamp: pyproject.toml setup.py constraints.txt | $(BIN)/python
	$(INSTALL) --editable '.[cuda,dev]'
	touch $@

$(VENV)/peers.stamp: bench/requirements.txt $(VENV)/dev.stamp
	$(INSTALL) --requirement bench/requirements.txt
	touch $@
