# Each target sets up what it needs in .venv, from Python and make alone.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --editable

.PHONY: demo test lint gauntlet stack bench

demo: .venv/.runtime
	@$(BIN)/python examples/demo.py $(if $(MODEL),--model "$(MODEL)") $(if $(BASE_URL),--base-url "$(BASE_URL)")
	@$(BIN)/python examples/day.py

# Tests start the command hundreds of times, and each would compile it anew if bytecode were not kept.
PYTEST = PYTHONDONTWRITEBYTECODE= $(BIN)/python $(if $(COVERAGE),-m coverage run) -m pytest -q -n auto --maxprocesses 4

# COVERAGE=1 also fails under the floor in pyproject.toml, which is out of reach if tests skip for want of a server.
test: .venv/.dev
ifdef COVERAGE
	$(BIN)/coverage erase
endif
	$(PYTEST) $(ARGS)
ifdef COVERAGE
	$(BIN)/coverage combine --quiet
	$(BIN)/coverage report
endif

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

gauntlet: .venv/.runtime
	@test -f ../shared/gauntlet/run.py || { echo "The gauntlet is not at ../shared/gauntlet." >&2; exit 2; }
	$(BIN)/python ../shared/gauntlet/run.py $(ARGS)

stack: .venv/.runtime
	@$(BIN)/python telemetry/stack.py

bench: .venv/.runtime
	$(BIN)/python -m benchmarks.overhead $(ARGS)

# pip is the last thing that venv installs, so an attempt that failed half-way is made again.
$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or later is needed: name one with PYTHON=.")'
	$(PYTHON) -m venv .venv

.venv/.runtime: pyproject.toml | $(BIN)/pip
	$(INSTALL) .
	@touch $@

.venv/.dev: pyproject.toml | $(BIN)/pip
	$(INSTALL) '.[dev]'
	@touch $@ .venv/.runtime
