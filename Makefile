PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
READY := $(VENV)/.installed
# `make run` needs only Duly. An environment that already has the test tools serves as well.
RUNNABLE := $(or $(wildcard $(READY)),$(VENV)/.runnable)
CONSTRAINTS := constraints.txt

.PHONY: run test test-fast test-lowest lint format reference wheel-test chaos soak bench constraints

# The example has a store of its own, so that its tasks never get into your real one.
run: $(RUNNABLE)
	@mkdir -p .duly
	@echo "In another terminal, try: $(BIN)/duly list --db sqlite:///.duly/quickstart.db"
	$(BIN)/duly serve examples/quickstart/tasks.yaml --db sqlite:///.duly/quickstart.db $(ARGS)

test: $(READY)
	$(BIN)/python -m compileall -q src
	$(BIN)/pytest -n 2 --dist worksteal $(ARGS)

# Without cached bytecode, each child process of a test would compile Duly again.
test-fast: export PYTHONDONTWRITEBYTECODE =
test-fast: $(READY)
	$(BIN)/pytest -n 2 --dist worksteal tests/unit tests/integration tests/compatibility -m "not slow and not postgres" $(ARGS)

# The fast tests, with each dependency at its lower bound.
test-lowest:
	$(MAKE) test-fast VENV=.venv-lowest CONSTRAINTS=.venv-lowest/constraints.txt

.venv-lowest/constraints.txt: pyproject.toml tools/lowest_versions.py
	@mkdir -p $(@D)
	$(PYTHON) -m tools.lowest_versions $@

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python -m tools.import_cycles

format: $(READY)
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .

reference: $(READY)
	$(BIN)/python -m tools.reference

wheel-test: $(READY)
	$(BIN)/python -m compileall -q src
	$(BIN)/python -m tools.try_install $(ARGS)

chaos: $(READY)
	$(BIN)/python -m chaos $(ARGS)

soak: $(READY)
	$(BIN)/python -m chaos.soak $(ARGS)

bench: $(READY)
	$(BIN)/pip install --quiet -c constraints.txt -r bench/requirements.txt
	$(BIN)/python -m compileall -q src bench
	$(BIN)/python -m bench $(ARGS)

# Pins what the environment holds now.
constraints: $(READY)
	$(BIN)/pip freeze --exclude-editable > constraints.txt

$(READY): EXTRAS := [postgres,mysql,files,s3,sftp,celery,dev]
$(READY) $(VENV)/.runnable: pyproject.toml $(CONSTRAINTS)
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Duly needs Python 3.11 or later. Try: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet -c $(CONSTRAINTS) -e '.$(EXTRAS)'
	@touch $@
