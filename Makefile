PYTHON ?= python3
VENV ?= .venv
RUN = scripts/with-postgres
NEWEST_PYTHON = 3.14

.PHONY: demo test smoke lint chaos bench

demo: .venv-demo/installed
	$(RUN) .venv-demo/bin/python -m examples.shop.demo

test: $(VENV)/installed
	$(RUN) $(VENV)/bin/python -m pytest --numprocesses 3 --dist worksteal $(ARGS)

SMOKE_TESTS = tests/test_smoke.py tests/integrations/test_sentry.py tests/integrations/test_django.py
smoke: .venv-oldest/installed .venv-newest/installed
	$(RUN) .venv-oldest/bin/python -m pytest $(SMOKE_TESTS)
	$(RUN) .venv-newest/bin/python -m pytest $(SMOKE_TESTS)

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

SMOKE = -e '.[dashboard,django,http,opentelemetry,psycopg,reload,secrets,sentry,sqlalchemy,testing]' 'psycopg[binary]' pytest-timeout
.venv-oldest/installed: PACKAGES = $(SMOKE) --constraint .venv-oldest/constraints.txt
.venv-oldest/installed: .venv-oldest/constraints.txt
.venv-newest/installed: PACKAGES = $(SMOKE)
.venv-newest/installed: | .venv-newest/bin/pip

# Each "name>=version" of pyproject.toml, as name==version.
.venv-oldest/constraints.txt: pyproject.toml
	mkdir -p $(@D)
	grep -oE '"[a-z][^" ]*>=[0-9.]+' $< | sed -E 's/"//; s/(\[.*\])?>=/==/' > $@

.venv-newest/bin/pip:
	python$(NEWEST_PYTHON) -m venv .venv-newest || micromamba create --yes --quiet \
		--prefix $(CURDIR)/.venv-newest --override-channels -c conda-forge python=$(NEWEST_PYTHON) pip

%/installed: pyproject.toml
	test -x $*/bin/pip || $(PYTHON) -m venv $*
	$*/bin/pip install --quiet $(PACKAGES)
	touch $@
