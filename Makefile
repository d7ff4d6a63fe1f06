PYTHON ?= python3
BIN = .venv/bin

.PHONY: run test test-all lint

run: .venv/installed
	$(BIN)/fastgd sweep $(ARGS)

test: .venv/installed-dev
	$(BIN)/pytest -m "not slow" $(ARGS)

test-all: .venv/installed-dev
	$(BIN)/pytest $(ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@ .venv/installed
