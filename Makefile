PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-clients lint bench

demo: .venv/.installed
	$(BIN)/python examples/digits_table.py demo/digits.csv
	$(BIN)/lowdim embed demo/digits.csv -o demo/map.csv --label digit --plot demo/map.png

test: lint
	$(BIN)/pytest -q -n auto

# scanpy and BERTopic bring PyTorch and pins of their own, so they get their own environment.
test-clients: .venv-clients/.installed
	.venv-clients/bin/pytest -q tests/clients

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

.venv-clients/.installed: pyproject.toml
	$(PYTHON) -m venv .venv-clients
	.venv-clients/bin/python -m pip install --quiet "pip>=25.1"
	.venv-clients/bin/python -m pip install --quiet --editable . --group clients
	touch $@

.venv/.dev .venv/.bench: .venv/.%: .venv/.installed
	$(BIN)/python -m pip install --quiet --editable ".[all]" --group $*
	touch $@
