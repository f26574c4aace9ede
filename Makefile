# orjson's wheels for 3.15 need glibc 2.39, so the checkout prefers the Python before it.
PYTHON ?= $(shell command -v python$$(cat .python-version) || echo python3)
VENV ?= .venv
RUN = scripts/with-postgres
NEWEST_PYTHON ?= python3.15
# The tests start hundreds of processes, each of which would compile the package again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test smoke lint docs chaos bench

demo: .venv-demo/installed
	$(RUN) .venv-demo/bin/python -m examples.shop.demo

test: $(VENV)/installed
	$(RUN) $(VENV)/bin/python -m pytest --numprocesses 3 --dist worksteal $(ARGS)

# What leans most on the interpreter: annotations, asyncio's internals and child processes.
SMOKE_TESTS = tests/test_smoke.py tests/codec tests/steps tests/tasks
smoke: .venv-newest/installed
	$(RUN) .venv-newest/bin/python -m pytest $(SMOKE_TESTS)

lint: $(VENV)/installed
	$(VENV)/bin/ruff check
	$(VENV)/bin/ruff format --check
	$(VENV)/bin/mypy
	$(VENV)/bin/lint-imports

docs: $(VENV)/installed
	$(VENV)/bin/mkdocs build

chaos: $(VENV)/installed
	$(RUN) $(VENV)/bin/python -m tests.chaos $(ARGS)

bench: .venv-bench/installed
	$(RUN) .venv-bench/bin/python -m benchmarks $(ARGS)

$(VENV)/installed: PACKAGES = -e '.[dev]'
.venv-demo/installed: PACKAGES = -e '.[example]'
.venv-bench/installed: PACKAGES = -e '.[example]' -r benchmarks/requirements.txt
.venv-bench/installed: benchmarks/requirements.txt

.venv-newest/installed: PYTHON = $(NEWEST_PYTHON)
.venv-newest/installed: PACKAGES = -e '.[dev]'

%/installed: pyproject.toml
	test -x $*/bin/pip || $(PYTHON) -m venv $*
	$*/bin/pip install --quiet $(PACKAGES)
	touch $@
