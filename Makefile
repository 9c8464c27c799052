PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint .ci/constraints.txt

# Without bytecode, each of the many processes that the checks start would compile dokoro again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo check torture bench screenshots docs

demo: .venv/.base
	@$(BIN)/dokoro browse --demo

check: .venv/.dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest --numprocesses auto --dist worksteal

torture: .venv/.dev
	$(BIN)/python -m tests.torture

bench: .venv/.dev
	$(BIN)/python -m benchmarks $(ONLY)

screenshots: .venv/.dev
	$(BIN)/python -m tests.pictures screenshots

docs: .venv/.dev
	$(BIN)/python -m tests.reference

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.base: pyproject.toml | $(BIN)/python
	@echo "Installing dokoro into .venv" >&2
	@$(INSTALL) --editable . >&2
	@touch $@

.venv/.dev: pyproject.toml .ci/constraints.txt | $(BIN)/python
	$(INSTALL) --editable ".[dev,semantic,lancedb,s3]"
	@touch $@ .venv/.base
