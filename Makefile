PYTHON ?= python3
VENV := .venv
BIN := $(abspath $(VENV))/$(if $(filter Windows_NT,$(OS)),Scripts,bin)

.PHONY: demo test lint generated

demo: $(VENV)/.product
	PATH="$(BIN):$$PATH" sh fixtures/demo.sh

test: $(VENV)/.development
	"$(BIN)/python" -m pytest -n auto

lint: $(VENV)/.development
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	"$(BIN)/mypy" --strict skillctl
	"$(BIN)/lint-imports"

# The files that the tests compare with the CLI.
generated: $(VENV)/.product
	"$(BIN)/python" tests/generated.py

$(VENV)/.product: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	"$(BIN)/python" -m pip install --quiet --editable .
	touch $@

$(VENV)/.development: $(VENV)/.product
	"$(BIN)/python" -m pip install --quiet --editable '.[dev]'
	touch $@
