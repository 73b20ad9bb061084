PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check --no-deps $(PIP_OPTIONS)
# Some systems have no wheel of these, and AgentRQ runs without them.
OPTIONAL := '^(ml-dtypes|onnxruntime|xllamacpp)=='

.PHONY: run test test-postgres verify check benchmarks lock

run: .venv/installed
	@exec $(BIN)/agentrq $(if $(filter command line,$(origin HOST)),--host $(HOST)) $(if $(PORT),--port $(PORT))

# The second pass repeats the tests of locking and concurrency, and some broad ones, on PostgreSQL.
test: .venv/installed-dev
	TEST_DATABASE=sqlite $(BIN)/pytest -n auto --dist worksteal $(ARGS)
	TEST_DATABASE=postgres $(BIN)/pytest -n auto --dist worksteal -m "postgres and not slow" $(ARGS)

test-postgres: .venv/installed-dev
	TEST_DATABASE=postgres $(BIN)/pytest -n auto --dist worksteal -m "not standalone and not slow" $(ARGS)

# The slow tests run one at a time, since each fills the machine, and print their figures.
verify: test-postgres
	TEST_DATABASE=sqlite $(BIN)/pytest -m slow -s $(ARGS)
	TEST_DATABASE=postgres $(BIN)/pytest -m "slow and not standalone" $(ARGS)

check: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/djlint templates --check --lint
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python manage.py makemigrations --check --dry-run --settings tests.settings

benchmarks: .venv/installed-dev
	$(BIN)/python -m benchmarks.speed $(ARGS)

# Needs uv on PATH.
lock:
	uv pip compile --quiet --universal --no-header --no-annotate --python-version 3.11 \
		--extra local --group dev pyproject.toml -o requirements-dev.lock
	uv pip compile --quiet --universal --no-header --no-annotate --python-version 3.11 \
		--extra local --constraint requirements-dev.lock pyproject.toml -o requirements.lock

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("AgentRQ needs Python 3.11 or later. Name one: make run PYTHON=python3.12")'
	@$(PYTHON) -m venv .venv

.venv/installed: requirements.lock pyproject.toml | $(BIN)/pip
	@echo "Installing into .venv; this takes about a minute, once."
	@grep -Ev $(OPTIONAL) requirements.lock > .venv/required.txt
	@$(PIP) -r .venv/required.txt -e .
	@grep -E $(OPTIONAL) requirements.lock | while read -r package; do \
		$(PIP) --only-binary :all: "$$package" 2>> .venv/left-out.log \
			|| echo "Going on without $${package%%==*}; .venv/left-out.log says why."; \
	done
	@touch $@

.venv/installed-dev: requirements-dev.lock .venv/installed
	@echo "Installing the test tools."
	@grep -Ev $(OPTIONAL) requirements-dev.lock > .venv/required-dev.txt
	@$(PIP) -r .venv/required-dev.txt
	@touch $@
