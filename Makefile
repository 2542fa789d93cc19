# ONNX Runtime, which runs an exported model, has no build for a later Python yet.
PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin

.PHONY: demo test browser-test environment

demo: environment
	$(BIN)/intse demo

# Two processes share the cores, so their idle threads must not spin.
test: environment
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	OMP_WAIT_POLICY=PASSIVE $(BIN)/pytest -q --numprocesses 2 --dist loadfile

# Needs Chromium or Chrome: on the PATH, or named by INTSE_BROWSER.
browser-test: environment
	$(BIN)/pip install --quiet "playwright~=1.66"
	$(BIN)/pytest -q tests/browser/check_*.py

environment: .venv/installed

.venv/installed: pyproject.toml requirements-dev.txt .python-version
	$(PYTHON) -m venv --clear .venv
	$(BIN)/pip install --quiet -r requirements-dev.txt
	touch $@
