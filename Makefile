PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
CHECKS := tests/deploy/checks

.PHONY: demo test lint test-python310 test-system-opencv test-bindings test-arm64 bench-peers

# SOURCE reaches the shell as a variable, so any file name is safe.
demo: $(VENV)/.runtime
	$(BIN)/vehicle-det demo $${SOURCE:+"$$SOURCE"}

test: $(VENV)/.test
	$(BIN)/pytest

lint: $(VENV)/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The runtime in the environments of a Jetson. The first lines of each script say what it needs.
test-python310:
	$(CHECKS)/python310.sh

test-system-opencv:
	$(CHECKS)/system_opencv.sh

test-bindings:
	$(CHECKS)/bindings.sh

test-arm64:
	$(CHECKS)/arm64_root.sh

bench-peers: .venv-peers/.installed
	.venv-peers/bin/python bench/peers.py $${FRAMES:+"$$FRAMES"}

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.runtime: setup.cfg | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/.test: setup.cfg | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[test]'
	touch $@

.venv-peers/.installed: setup.cfg bench/peers.txt
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/pip install --quiet --editable . --requirement bench/peers.txt
	touch $@
