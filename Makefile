PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-slow lint

demo: .venv/installed
	$(BIN)/mmir demo

test: lint
	OMP_NUM_THREADS=1 $(BIN)/pytest -n auto --maxprocesses 4 --dist loadfile

test-slow: .venv/installed
	$(BIN)/pytest -m slow

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy

# pyirstdmetrics is a second opinion for the tests. It runs on NumPy 2 but pins NumPy 1, which
# would send pip back through every release of the other packages.
.venv/installed: setup.py Makefile
	test -d .venv || $(PYTHON) -m venv .venv
	$(BIN)/pip install -e ".[mm,export,dev]"
	$(BIN)/pip install --no-deps pyirstdmetrics==1.0.2
	touch $@
