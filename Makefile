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
	test -d .venv || { python=$${PYTHON:-$$(tools/find_python.sh)} && "$$python" -m venv .venv; }
	@$(BIN)/python -c 'import sys; sys.exit(sys.version_info < (3, 14))' || \
	  { echo "This .venv needs Python 3.14 or later. Delete it, and run make again." >&2; exit 1; }
	$(BIN)/pip install -e ".[mm,export,dev]"
	$(BIN)/pip install --no-deps pyirstdmetrics
	@$(BIN)/pip show --quiet onnxruntime 2>/dev/null || \
	  echo "ONNX Runtime has no build for this Python yet, so exports will run in OpenVINO."
	touch $@
