BIN := .venv/bin

.PHONY: demo install dev test lint docs

demo: install
	$(BIN)/engage demo

install:
	@bin/install

dev:
	@bin/install dev

test: dev
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist worksteal

lint: dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: install
	$(BIN)/python -m engage_cli.cli.manual
