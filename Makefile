PYTHON ?= python3
BIN := .venv/bin
DEMO := A baker made 48 rolls. She sold 19 in the morning and then baked 12 more. \
How many rolls does she have now?

# Two workers of one thread each: seeded training then repeats whatever the number of cores.
WORKERS ?= 2
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses $(WORKERS) --dist loadfile --durations 10

.PHONY: demo test test-slow test-learning test-wheel lint studio install

demo: .venv/with-local
	$(BIN)/moot ask "$(DEMO)" --method cmad

test: lint
	$(PYTEST)

test-slow: install
	$(PYTEST) -m slow

test-learning: install
	$(PYTEST) -m learning --dist load

test-wheel:
	PYTHON=$(PYTHON) .ci/wheel

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --num-workers $(WORKERS)
	$(BIN)/lint-imports

studio: install
	$(BIN)/langgraph dev

install: .venv/with-dev

# Adds one extra to the environment.
.venv/with-%: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and \
		"Moot needs Python 3.11 or later. Run: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --no-compile --constraint constraints.txt --editable ".[$*]"
	@# pip would compile on one core, tests and all. Files for other Pythons may fail, harmlessly.
	@$(BIN)/python -m compileall -qq -j 0 -x '/tests/' .venv/lib || true
	touch $@
