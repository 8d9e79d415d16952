# The newest Python that ONNX Runtime is built for. A Jetson has only its own.
PYTHON ?= $(shell command -v python$$(cat .python-version) || echo python3)
VENV ?= .venv
BIN := $(VENV)/bin
CHECKS := tests/deploy/checks

.PHONY: demo test lint test-python310 test-system-opencv test-bindings test-arm64 bench bench-save bench-peers bench-sweep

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

# docs/benchmarks.md describes these. ARGS goes to the script.
bench: $(VENV)/.test
	$(BIN)/pytest bench/suite --benchmark-compare --benchmark-compare-fail=median:25% $(ARGS)

bench-save: $(VENV)/.test
	$(BIN)/pytest bench/suite --benchmark-save=baseline $(ARGS)

bench-peers: .venv-peers/.installed
	.venv-peers/bin/python -m bench.peers $${FRAMES:+"$$FRAMES"} $(ARGS)

bench-sweep: $(VENV)/.test
	$(BIN)/python -m bench.sweep "$${CLIP:?name a video of a road: make bench-sweep CLIP=road.mp4}" $(ARGS)

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.runtime: setup.cfg | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/.test: setup.cfg | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[test]'
	touch $@

.venv-peers/.installed: setup.cfg bench/peers/requirements.txt
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/pip install --quiet --editable '.[train]' --requirement bench/peers/requirements.txt
	touch $@
