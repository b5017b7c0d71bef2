PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable

.PHONY: demo docs examples test wheel bench clean

demo: .venv/.core
	$(BIN)/fernwood demo

# Writes the pages of reference, and builds the manual: open site/index.html.
docs: .venv/.dev
	$(BIN)/python docs/make_api.py
	$(BIN)/python docs/make_commands.py
	$(BIN)/python docs/make_site.py

# Redraws docs/pictures.
examples: .venv/.dev
	for script in examples/[!_]*.py; do $(BIN)/python $$script || exit; done

test: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest --quiet --numprocesses 2

# Every kernel, for any recent processor of this family; into dist/.
wheel: | $(BIN)/python
	FERNWOOD_PREBUILD=all $(BIN)/python -m pip wheel --no-deps --wheel-dir dist .

# make bench DATA=folder [PEERS="--aeon PYTHON ..."]; docs/benchmarks.md describes both.
bench: .venv/.bench
	$(BIN)/python benchmarks/run.py "$(DATA)" $(PEERS)

clean:
	rm -rf .venv

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.core: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) .
	touch $@

.venv/.dev .venv/.bench: .venv/.%: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) ".[$*]"
	touch $@
