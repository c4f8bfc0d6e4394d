PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python

# Tests and benchmarks start hundreds of processes, which would each compile all that they import.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test arm phone lint bench

demo: .venv/plain
	$(BIN)/umbel simulate

test: .venv/full arm phone
	$(BIN)/pytest --numprocesses auto --dist worksteal

# ARM Pythons and wheels for the tests of the Pi bundle, which download nothing themselves.
arm: .venv/full
	$(BIN)/python -P tests/support/arm.py

# Likewise the phone page's runtime. Without npm its tests are skipped.
phone: .venv/full
	if command -v npm >/dev/null; then $(BIN)/umbel phone; fi

lint: .venv/full
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/pyright

bench: .venv/full phone
	$(BIN)/python -m benchmarks $(ONLY)

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check uv

.venv/plain: pyproject.toml | $(BIN)/uv
	$(INSTALL) --editable .
	touch $@

.venv/full: pyproject.toml | $(BIN)/uv
	$(INSTALL) --editable '.[keras,ray,dev]'
	touch $@ .venv/plain
