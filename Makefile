PYTHON ?= python3

.PHONY: demo test test-slow test-deploy lint bench

demo: .venv/installed
	.venv/bin/shardrank demo

test: .venv-dev/installed
	.venv-dev/bin/pytest -q -m "not slow" $(ARGS)

test-slow: .venv-dev/installed
	.venv-dev/bin/pytest -q -m slow --ignore tests/deploy $(ARGS)

test-deploy: .venv-dev/installed
	.venv-dev/bin/pytest -q -m slow tests/deploy $(ARGS)

lint: .venv-dev/installed
	.venv-dev/bin/ruff check .
	.venv-dev/bin/ruff format --check .
	.venv-dev/bin/pyright --pythonpath .venv-dev/bin/python

bench: .venv-bench/installed
	.venv-bench/bin/python benchmarks/targets.py $(ARGS)

# make bench-live runs benchmarks/live.py, and so on.
bench-%: .venv-bench/installed
	.venv-bench/bin/python benchmarks/$*.py $(ARGS)

.venv/installed: EXTRAS =
.venv-dev/installed: EXTRAS = [dev]
.venv-bench/installed: EXTRAS = [bench]
.PRECIOUS: %/installed
%/installed: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "shardrank needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv $*
	$*/bin/pip install --quiet --disable-pip-version-check --editable '.$(EXTRAS)'
	touch $@
