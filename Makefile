PYTHON ?= python3
BIN := .venv/bin
PROJECTS := tap-sfmc tap-marketo target-sfmc-de target-segment-etl sandbox
MANIFESTS := pyproject.toml $(PROJECTS:%=%/pyproject.toml)

.PHONY: setup test lint

setup: .venv/installed

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet uv

.venv/installed: $(BIN)/uv $(MANIFESTS)
	$(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode \
		--group dev $(PROJECTS:%=--editable ./%)
	touch $@

test: setup
	$(BIN)/pytest -n 3 -m "not outside"

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
