# Needs only Python 3.11 or later, git and make.
PYTHON ?= $(shell for name in python3 python3.14 python3.13 python3.12 python3.11 python; do \
	$$name -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && echo $$name && break; done)
NEED_PYTHON = $(or $(PYTHON),$(error Python 3.11 or later was not found. Install it, or name it: make PYTHON=/path/to/python))
BIN := .venv/bin
# Tests spend much of their time waiting for child processes, so this is more than a small machine has cores.
WORKERS ?= 4
# `make test ALL=1` adds the slow tests.
ALL ?=
# `make install EXTRAS=calendar,semantic` adds optional parts.
EXTRAS ?=

.PHONY: install restore test test-kills test-hosts test-windows bench lint docs

install:
	@$(NEED_PYTHON) scripts/bootstrap.py install --extras '$(EXTRAS)' $(ARGS)

restore:
	@$(NEED_PYTHON) scripts/bootstrap.py restore --extras '$(EXTRAS)' $(ARGS)

test: .venv/ready
	$(BIN)/pytest -n $(WORKERS) --dist loadgroup $(if $(ALL),,-m 'not slow') $(ARGS)

# Forty kills of an update and forty of its rollback; `make test ALL=1` does four of each.
test-kills: .venv/ready
	$(BIN)/pytest -n 2 tests/stories/test_killed_updates.py --kills 40 $(ARGS)

# All six real hosts. It needs npm and, for OpenClaw, Node.js 24.16 or later.
test-hosts: .venv/ready
	scripts/install-hosts claude codex gemini opencode openclaw copilot
	FOUNDATION_NO_SKIPS=1 $(BIN)/pytest tests/servers/test_hosts.py tests/servers/test_a_day.py tests/gate/test_copilot.py --all-hosts $(ARGS)

# The tests that need no git, with the real Windows Python. It needs wine and micromamba.
test-windows: .venv/ready
	scripts/test-windows $(ARGS)

# Recall needs LoCoMo, which its licence keeps out of this repository: make bench LOCOMO=FILE
bench: .venv/ready
	scripts/install-peers
	scripts/install-hosts claude codex
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .tools/plain
	$(BIN)/uv pip install --quiet --compile-bytecode --refresh-package personal-agent-foundation --python .tools/plain/bin/python .
	set -e; for name in startup peers hooks routines in_host checkpoints sessions scan managed_files memory backup restic dashboard; do $(BIN)/python -m tests.benchmarks.$$name; done
	$(if $(LOCOMO),$(BIN)/python -m tests.benchmarks.recall $(LOCOMO))
	$(if $(LOCOMO),$(BIN)/python -m tests.benchmarks.recall $(LOCOMO) --model)

lint: .venv/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	for system in linux darwin win32; do $(BIN)/mypy --platform $$system --cache-dir .mypy_cache/$$system || exit; done
	$(BIN)/lint-imports

docs: .venv/ready
	$(BIN)/python -m foundation.cli.reference > docs/commands.md
	$(BIN)/python -c 'import json, foundation.skills.contract as c; print(json.dumps(c.build_contract_schema(), indent=2))' \
		> docs/contract.schema.json

.venv/ready: pyproject.toml
	@$(NEED_PYTHON) scripts/bootstrap.py develop
	@touch $@
