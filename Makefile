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
	$(BIN)/zensical build --clean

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

# make bench DATA=folder; docs/benchmarks.md describes the folder. AEON is a Python that has aeon.
AEON ?= $(BIN)/python
bench: .venv/.bench
	for name in whole_process forests large_forests defaults resources other_models options \
		clusters boosting gradient_boosting converted serving; do \
		$(BIN)/python benchmarks/$$name.py "$(DATA)/tables" || exit; done
	$(BIN)/python benchmarks/large_tables.py
	$(BIN)/python benchmarks/wide_tables.py
	$(BIN)/python benchmarks/ransac.py "$(DATA)/matches"
	$(BIN)/python benchmarks/poses.py "$(DATA)/matches"
	$(BIN)/python benchmarks/sequences.py "$(DATA)/classes/sequences" --aeon "$(AEON)"
	for name in decisions image_classes keypoints detection detector_training tracking hough \
		pixel_forests pixel_microscopy large_images serial_share; do \
		$(BIN)/python benchmarks/$$name.py "$(DATA)" || exit; done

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
