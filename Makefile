PYTHON ?= python3
BIN := .venv/bin
LOWEST ?= .venv/lowest
PROCESSES ?= 2

.PHONY: demo test test-lowest test-postgres lint signatures docs bench bench-features bench-monitor bench-rivals

demo: .venv/installed
	$(BIN)/forewarn demo

test: .venv/installed
	$(BIN)/pytest --numprocesses $(PROCESSES) --dist loadfile

# The same tests, with every dependency at the floor that pyproject.toml gives it.
test-lowest:
	$(PYTHON) -m venv --clear $(LOWEST)
	sed -nE 's/.*"([a-z0-9-]+)(\[[a-z]+\])?>=([0-9.]+).*/\1==\3/p' pyproject.toml > $(LOWEST)/floors.txt
	$(LOWEST)/bin/pip install --quiet --constraint $(LOWEST)/floors.txt --editable ".[dev]"
	NUMBA_CACHE_DIR=$(abspath $(LOWEST))/numba $(LOWEST)/bin/pytest --numprocesses $(PROCESSES) --dist loadfile

# The database tests against a PostgreSQL server of their own, on a socket in a temporary folder.
# POSTGRES is the folder that holds initdb and pg_ctl.
test-postgres: .venv/installed
	POSTGRES='$(or $(POSTGRES),$(shell pg_config --bindir))' $(BIN)/pytest tests/events/postgres.py

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# After adding a kernel, or changing the types that one is called with.
signatures: .venv/installed
	$(BIN)/python tests/list_signatures.py

docs: .venv/installed
	$(BIN)/python docs/make_api.py

bench: bench-features $(if $(ONLY),,bench-monitor bench-rivals)

bench-features: .venv/installed
	@$(BIN)/python -m benchmarks.suite $(if $(DATA),--data '$(DATA)') $(if $(CPU),--cpu) '$(ONLY)'

bench-monitor: .venv/installed
	@$(BIN)/python -m benchmarks.waiting

bench-rivals: .venv/installed
	@$(BIN)/pip install --quiet --editable ".[bench]"
	@$(BIN)/python -m benchmarks.rivals $(if $(DATA),'$(DATA)')
	@$(if $(DATA),$(BIN)/python benchmarks/miner.py '$(DATA)')

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@
