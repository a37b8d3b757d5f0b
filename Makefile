PYTHON ?= python3
BIN := .venv/bin
DEMO := A baker made 48 rolls. She sold 19 in the morning and then baked 12 more. \
How many rolls does she have now?

.PHONY: demo test test-slow lint studio install

demo: install
	$(BIN)/moot ask "$(DEMO)"

test: lint
	$(BIN)/pytest

# One thread, so that seeded training repeats exactly whatever the number of cores.
test-slow: install
	OMP_NUM_THREADS=1 $(BIN)/pytest -m slow

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

studio: install
	$(BIN)/langgraph dev

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and \
		"Moot needs Python 3.11 or later. Run: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@
