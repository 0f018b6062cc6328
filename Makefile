# The distribution's Python, if it will do: it is built with optimisations that pyenv's lacks.
PYTHON ?= $(shell /usr/bin/python3 -c 'import ensurepip, tomllib' 2>/dev/null \
	&& echo /usr/bin/python3 || echo python3)
BIN := .venv/bin
UV := .venv/uv/bin/uv
OFFLINE := scripts/offline

.PHONY: test test-boot test-ssh test-long test-cgroup2 check-addons unit lint setup binaries demo demo-down \
	bench docs protocol pins

# The boot test and the SSH tests each set up a network, so each gets a network namespace.
test: lint binaries
	$(OFFLINE) $(BIN)/pytest --numprocesses=auto --durations=10
	$(OFFLINE) $(BIN)/pytest tests/boot
	$(OFFLINE) $(BIN)/pytest tests/ssh

# It needs real root, for systemd.
test-ssh: binaries
	$(OFFLINE) $(BIN)/pytest tests/ssh

# It needs real root, for loop devices and systemd.
test-boot: binaries
	$(OFFLINE) $(BIN)/pytest tests/boot

# Sweeps and long scenarios. ONLY=tests/long/test_install.py runs a part.
ONLY ?= tests/long
test-long: binaries
	$(BIN)/python -m tests.long.resolutions
	$(BIN)/python -m tests.long.servers
	$(OFFLINE) $(BIN)/pytest --durations=5 $(ONLY)

# It takes the pinned charts from their publishers, or with CHARTS=DIRECTORY from there.
check-addons: binaries
	$(BIN)/python -m tests.addons.check $(if $(CHANGED),--changed) $(if $(CHARTS),"$(CHARTS)")

# It needs real root, to build the guest's disk.
test-cgroup2: binaries
	$(BIN)/python -m tests.cgroup2.image
	$(OFFLINE) $(BIN)/python -m tests.cgroup2.guest

unit: setup
	$(OFFLINE) $(BIN)/pytest --numprocesses=auto -q -m "not binaries and not slow"

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

setup: .venv/installed

$(UV):
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --target .venv/uv "$$(grep '^uv==' requirements.txt)"

# Each new machine gets a copy of the source, and would otherwise compile its part of it anew.
.venv/installed: pyproject.toml requirements.txt | $(UV)
	$(UV) pip install --quiet --compile-bytecode --python $(BIN)/python -r requirements.txt -e .
	$(BIN)/python -m compileall -q src
	touch $@

# Everything that the tests run is downloaded here, because they have no network.
binaries: setup
	$(BIN)/python -m tests.downloads
	$(BIN)/python -m tests.boot.image
	$(BIN)/python -m tests.ssh.image

demo: setup
	PATH="$(CURDIR)/$(BIN):$$PATH" scripts/demo

demo-down: setup
	PATH="$(CURDIR)/$(BIN):$$PATH" scripts/demo down

bench: binaries
	$(OFFLINE) $(BIN)/python -m bench

docs: setup
	$(BIN)/python scripts/reference.py
	$(BIN)/python scripts/interface.py

protocol: setup
	$(BIN)/python scripts/protocol.py

# requirements.txt is for working on Kubewright. constraints.txt has the same versions, for users.
COMPILE := $(UV) pip compile --quiet --no-header --no-annotate --universal --python-version 3.11 \
	--all-extras pyproject.toml
pins: setup
	$(COMPILE) --group dev -o requirements.txt
	$(COMPILE) --constraints requirements.txt -o constraints.txt
	$(BIN)/python scripts/agent_runtime.py
