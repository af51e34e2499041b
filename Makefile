# Each target does its own set-up. It needs only Python 3.15 or newer, and make.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
ALL_EXTRAS = $(shell $(PYTHON) -c "import tomllib; \
	print(','.join(tomllib.load(open('pyproject.toml', 'rb'))['project']['optional-dependencies']))")

.PHONY: run test lint examples bench

run: $(VENV)/.installed
	$(BIN)/bayesspec run specs

# Many tests start the command, which is slow where Python is told not to keep bytecode.
test: $(VENV)/.installed-extras
	$(BIN)/python -m compileall -q bayesspec
	$(BIN)/python -m pytest -n 2

lint: $(VENV)/.installed-extras
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The results that are kept in git.
examples: $(VENV)/.installed
	$(BIN)/bayesspec run $(patsubst %,specs/%.yaml,rare-disease income-quartile log-returns) \
		--out outputs/examples --force

bench: $(VENV)/.installed-extras
	$(BIN)/python benchmarks/run.py

$(BIN)/pip:
	@$(PYTHON) -c "import sys; sys.version_info >= (3, 15) or \
	sys.exit('bayesspec needs Python 3.15 or newer; name one, as in: make PYTHON=python3.15')"
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	touch $@

$(VENV)/.installed-extras: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable ".[$(ALL_EXTRAS)]"
	touch $@ $(VENV)/.installed
