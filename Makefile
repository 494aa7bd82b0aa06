# Needs only Python 3.11 or later, git and make.
PYTHON ?= $(shell for name in python3 python3.14 python3.13 python3.12 python3.11 python; do \
	$$name -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && echo $$name && break; done)
NEED_PYTHON = $(or $(PYTHON),$(error Python 3.11 or later was not found. Install it, or name it: make PYTHON=/path/to/python))
BIN := .venv/bin

.PHONY: install test lint docs

install:
	@$(NEED_PYTHON) scripts/bootstrap.py install $(ARGS)

test: .venv/ready
	$(BIN)/pytest -n auto --dist loadgroup $(ARGS)

lint: .venv/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/ready
	$(BIN)/python -m foundation.cli.reference > docs/commands.md
	$(BIN)/python -c 'import json, foundation.skills.contract as c; print(json.dumps(c.contract_schema(), indent=2))' \
		> docs/contract.schema.json

.venv/ready: pyproject.toml
	@$(NEED_PYTHON) scripts/bootstrap.py develop
	@touch $@
