PYTHON ?= python3
BIN := .venv/bin
UV := $(BIN)/uv
SMALL_XGBOOST := --overrides requirements-cpu.txt
INSTALL := $(UV) pip install --quiet --compile-bytecode --python .venv --constraints requirements.lock $(SMALL_XGBOOST)

.PHONY: demo serve test lint clients bench accuracy distributions truth lock

demo: .venv/.run
	$(BIN)/lossforge demo

serve: .venv/.run
	$(BIN)/lossforge serve

test: .venv/.dev
	PATH="$(CURDIR)/$(BIN):$$PATH" $(BIN)/pytest $(ARGS)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The protocols' real clients pin older libraries, so they get an environment of their own.
clients: .venv-clients/.ready

bench: .venv/.bench .venv-peers/.ready
	$(BIN)/python -m benchmarks.speed $(ARGS)

accuracy: .venv/.bench .venv-peers/.ready .venv-automl/.ready
	$(BIN)/python -m benchmarks.accuracy $(ARGS)

distributions: .venv/.bench .venv-peers/.ready
	$(BIN)/python -m benchmarks.distributions $(ARGS)

truth: .venv/.dev
	$(BIN)/python -m tests.truth $(ARGS)

lock: $(UV)
	$(UV) pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate --no-emit-package lossforge \
		--all-extras --group dev --group bench $(SMALL_XGBOOST) pyproject.toml requirements-cpu.txt --output-file requirements.lock

$(UV):
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet uv

.venv/.run: pyproject.toml requirements.lock requirements-cpu.txt | $(UV)
	$(INSTALL) --editable . --requirements requirements-cpu.txt
	touch $@

.venv/.dev: .venv/.run
	$(INSTALL) --editable ".[postgres,dask,onnx]" --group dev
	touch $@

.venv/.bench: .venv/.dev
	$(INSTALL) --group bench
	touch $@

.venv-clients/.ready: tests/clients/requirements.txt | $(UV)
	$(UV) venv --quiet --allow-existing --python $(BIN)/python .venv-clients
	$(UV) pip install --quiet --python .venv-clients -r $<
	touch $@

.venv-automl/.ready: benchmarks/peers/requirements-automl.txt | $(UV)
	$(UV) venv --quiet --allow-existing --python $(BIN)/python .venv-automl
	$(UV) pip install --quiet --python .venv-automl -r $<
	touch $@

# MLServer's XGBoost runtime would bring the GPU build of XGBoost in beside the CPU one.
.venv-peers/.ready: benchmarks/peers/requirements.txt | $(UV)
	$(UV) venv --quiet --allow-existing --python $(BIN)/python .venv-peers
	$(UV) pip install --quiet --python .venv-peers -r $<
	$(UV) pip install --quiet --python .venv-peers --no-deps mlserver-xgboost
	touch $@
