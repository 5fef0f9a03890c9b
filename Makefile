# `make demo` and `make test` need only Python 3.11 or later, make and a C++ compiler.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
BUILD_INPUTS := pyproject.toml CMakeLists.txt $(shell find native -type f)
# An ordinary install compiles the modules; an editable one must be told to where Python writes no bytecode itself.
COMPILE := @$(BIN)/python -m compileall -q src
DEMO := --symfs examples/symfs --kallsyms examples/kallsyms
# The maintainers' corpus, if it lies beside the checkout, has a script that unpacks Debian's newest perf.
GET_PERF := $(wildcard ../shared/tools/get-newest-perf)
NEWEST_PERF := $(if $(GET_PERF),benchmarks/work/perf/perf-newest)

.PHONY: help demo test lint format bench fuzz fuzz-smoke clean

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  make %-11s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

demo: $(VENV)/.installed ## Report on the recordings in examples/, and write demo.html
	$(BIN)/offperf --no-pager report --stdio -i examples/before.data $(DEMO) --inline --no-children --percent-limit 8 \
		--dsos ledger,libcodec.so -g graph,3,callee
	$(BIN)/offperf export -i examples/before.data $(DEMO) --inline -o demo.html
	@echo "Open demo.html in a browser, or run: $(BIN)/offperf report -i examples/before.data $(DEMO)"

test: $(VENV)/.installed-dev ## Run the tests
	$(COMPILE)
	$(BIN)/python -m pytest -n auto $(PYTEST_ARGS)

lint: $(VENV)/.installed-dev ## Check style, types and the layers
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: $(VENV)/.installed-dev ## Format the Python code
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .

bench: $(VENV)/.installed $(NEWEST_PERF) ## Record workloads and time offperf beside perf (BENCH_ARGS=--help)
	$(COMPILE)
	PATH="$(abspath $(BIN)):$$PATH" $(BIN)/python -m benchmarks $(addprefix --perf ,$(NEWEST_PERF)) $(BENCH_ARGS)

fuzz: $(VENV)/.installed-fuzz ## Fuzz each reader for ten minutes under ASan and UBSan (FUZZ_ARGS=--help)
	$(BIN)/python fuzz/run.py $(FUZZ_ARGS)

fuzz-smoke: $(VENV)/.installed-fuzz ## A short, seeded run of the same
	$(BIN)/python fuzz/run.py --runs 500

clean: ## Remove the environment and all that was built
	rm -rf $(VENV) build dist demo.html benchmarks/work

benchmarks/work/perf/perf-newest:
	$(GET_PERF) $(@D)

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: $(BUILD_INPUTS) | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	@touch $@

$(VENV)/.installed-dev: $(BUILD_INPUTS) | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable ".[dev]"
	@touch $(VENV)/.installed $@

$(VENV)/.installed-fuzz: $(VENV)/.installed
	$(BIN)/pip install --quiet --disable-pip-version-check atheris nanobind
	@touch $@
