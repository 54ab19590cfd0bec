PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test test-agents lint bench bench-quick chaos

run: .venv/installed
	@exec $(BIN)/backstory serve $(ARGS)

test: .venv/installed-dev
	$(BIN)/pytest -n 2 $(ARGS)

test-agents: .venv/installed-dev
	$(BIN)/python -m tests.agents -n 2 --dist loadgroup $(ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/mypy --platform darwin --cache-dir .mypy_cache/darwin
	$(BIN)/lint-imports

bench: .venv/installed-dev
	$(BIN)/python -m tests.bench $(ARGS)

bench-quick: .venv/installed-dev
	$(BIN)/python -m tests.bench --quick $(ARGS)

chaos: .venv/installed-dev
	$(BIN)/python -m tests.chaos $(ARGS)

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and \
		"Backstory needs Python 3.11 or newer; name one, as in: make run PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	@touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[dev]'
	@touch $@ .venv/installed
