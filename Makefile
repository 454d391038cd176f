BIN := .venv/bin
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist worksteal

.PHONY: demo install dev test test-slow lint docs constraints

demo: install
	$(BIN)/engage demo

install:
	@bin/install

dev:
	@bin/install dev

test: dev
	$(PYTEST) -m "not slow"

test-slow: dev
	$(PYTEST) -m slow

lint: dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: install
	$(BIN)/python -m engage_cli.cli.manual

# UPGRADE=--upgrade moves every version to the newest. Without it, only what must change does.
constraints:
	uv pip compile pyproject.toml --all-extras --group installer --universal --python-version 3.11 \
		--quiet --no-annotate --custom-compile-command "make constraints" -o constraints.txt $(UPGRADE)
