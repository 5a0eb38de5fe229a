PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint bench

demo: .venv/.installed
	$(BIN)/python examples/digits_table.py demo/digits.csv
	$(BIN)/lowdim embed demo/digits.csv -o demo/map.csv --label digit --plot demo/map.png

test: lint
	$(BIN)/pytest -q -n auto

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# All cases, or some: make bench CASES="umap-images umap-text"
bench: .venv/.bench
	$(BIN)/python -m benchmarks $(CASES)

.venv/.installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet "pip>=25.1"
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/.dev .venv/.bench: .venv/.%: .venv/.installed
	$(BIN)/python -m pip install --quiet --editable ".[all]" --group $*
	touch $@
