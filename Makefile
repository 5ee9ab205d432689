PYTHON ?= python3
VENV := .venv
BIN := $(abspath $(VENV))/$(if $(filter Windows_NT,$(OS)),Scripts,bin)

.PHONY: agents soak demo test wine lint fuzz bench generated release

demo: $(VENV)/.product
	PATH="$(BIN):$$PATH" sh fixtures/demo.sh

test: $(VENV)/.development
	"$(BIN)/python" -m pytest -n auto

# The tests with Windows' Python under Wine: make wine ARGS='tests/store -x'
wine:
	tests/wine/run $(or $(ARGS),-n auto)

lint: $(VENV)/.development
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	for platform in linux darwin win32; do \
		"$(BIN)/mypy" --strict --platform $$platform skillctl || exit; \
	done
	"$(BIN)/lint-imports"
	if command -v actionlint >/dev/null; then actionlint; else echo "no actionlint: skipped"; fi

# Fuzzes each parser in turn: make fuzz FUZZ_SECONDS=600 TARGETS=header
FUZZ_SECONDS ?= 180
TARGETS ?= header source archive lock
fuzz: $(VENV)/.product
	"$(BIN)/python" -m pip install --quiet atheris
	for target in $(TARGETS); do \
		"$(BIN)/python" tests/fuzz/run.py $$target -max_total_time=$(FUZZ_SECONDS) || exit; \
	done

# For real repositories: make bench ARGS='--small PATH --large PATH'
# It has an environment of its own, since the peer contextweaver needs an older mcp than ours.
BENCH := $(VENV)-bench
bench:
	$(PYTHON) -m venv $(BENCH)
	$(BENCH)/bin/python -m pip install --quiet .
	-$(BENCH)/bin/python -m pip install --quiet contextweaver
	-mkdir -p $(BENCH)/source && git archive dcbd1d9 | tar -x -C $(BENCH)/source && \
		$(PYTHON) -m venv $(BENCH)/release && \
		$(BENCH)/release/bin/python -m pip install --quiet $(BENCH)/source
	$(BENCH)/bin/python benchmarks/run.py --release "$(abspath $(BENCH))/release/bin/skillctl" $(ARGS)

# Asks five real agents what they load, and holds the model of each to the answers. It needs Linux,
# npm and ripgrep. For agents that are installed already: make agents REAL_AGENTS=NPM_FOLDER
REAL_AGENTS ?= $(abspath .real-agents)
agents: export REAL_AGENTS := $(REAL_AGENTS)
agents: $(VENV)/.development $(REAL_AGENTS)/node_modules
	"$(BIN)/python" tests/agents/record.py $(ARGS)
	"$(BIN)/python" -m pytest tests/agents

$(REAL_AGENTS)/node_modules:
	npm install --prefix "$(REAL_AGENTS)" --ignore-scripts @anthropic-ai/claude-code@latest \
		@openai/codex@latest @google/gemini-cli@latest @github/copilot@latest opencode-ai@latest

# The files that the tests compare with the CLI.
generated: $(VENV)/.product
	"$(BIN)/python" tests/generated.py

# Ten minutes of random commands and hand edits, which must lose nothing; then ten of twenty
# tenants' scripts, which must leak nothing.
soak: $(VENV)/.development
	SOAK_SECONDS=600 "$(BIN)/python" -m pytest -s tests/store/test_nothing_is_lost.py -k long_time
	"$(BIN)/python" benchmarks/tenants.py

# At a release, adds a store of its making to those that the tests open.
release: $(VENV)/.development
	RECORD_RELEASE=$$(git rev-parse --short HEAD) "$(BIN)/python" -m pytest tests/release -k todays_code

$(VENV)/.product: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	"$(BIN)/python" -m pip install --quiet --editable .
	touch $@

$(VENV)/.development: $(VENV)/.product
	"$(BIN)/python" -m pip install --quiet --editable '.[dev]'
	touch $@
