PYTHON ?= python3
VENV ?= .venv
RUN = scripts/with-postgres

.PHONY: demo test lint chaos bench

demo: .venv-demo/installed
	$(RUN) .venv-demo/bin/python -m examples.shop.demo

test: $(VENV)/installed
	$(RUN) $(VENV)/bin/python -m pytest --numprocesses 3 --dist worksteal $(ARGS)

lint: $(VENV)/installed
	$(VENV)/bin/ruff check
	$(VENV)/bin/ruff format --check
	$(VENV)/bin/mypy
	$(VENV)/bin/lint-imports

chaos: $(VENV)/installed
	$(RUN) $(VENV)/bin/python -m tests.chaos $(ARGS)

bench: .venv-bench/installed
	$(RUN) .venv-bench/bin/python -m benchmarks $(ARGS)

$(VENV)/installed: PACKAGES = -e '.[dev]'
.venv-demo/installed: PACKAGES = -e '.[example]'
.venv-bench/installed: PACKAGES = -e '.[example]' -r benchmarks/requirements.txt
.venv-bench/installed: benchmarks/requirements.txt

%/installed: pyproject.toml
	test -x $*/bin/pip || $(PYTHON) -m venv $*
	$*/bin/pip install --quiet $(PACKAGES)
	touch $@
