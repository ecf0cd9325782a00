# ARGS="..." passes flags to the command of a target.
PYTHON ?= python3
VENV ?= .venv
# TORCH=cpu takes torch's CPU build, which is a few GB smaller than the default on Linux.
TORCH ?= default
BASE ?= HEAD
SUITE = -p pytest_benchmark.plugin bench $(if $(filter --all -k,$(ARGS)),,-m "not extra")

# Colab cannot make a virtual environment, and its libraries must stay as they are: there, use its own interpreter.
ifdef COLAB_RELEASE_TAG
RUN := PYTHONPATH=.:kernels $(PYTHON)
BENCH := in-place
READY := in-place
else
RUN := $(VENV)/bin/python
BENCH := $(VENV)/.bench
READY := $(VENV)/.all
endif

INSTALL := $(RUN) -m pip install -c constraints.txt
ifeq ($(TORCH),cpu)
INSTALL += --extra-index-url https://download.pytorch.org/whl/cpu
endif

.PHONY: setup in-place test lint bench-cpu bench-gpu gpu-check perf-check install-check

setup: $(READY)

$(VENV)/.bench: pyproject.toml constraints.txt
	test -x $(VENV)/bin/pip || $(PYTHON) -m venv $(VENV)
	$(INSTALL) -e '.[torch,peers]'
	touch $@

$(VENV)/.all: $(VENV)/.bench
	$(INSTALL) -e '.[torch,peers,dask,excel,dev]'
	touch $@

in-place:
	@$(PYTHON) bench/prepare.py base

test: $(READY)
	$(RUN) -m pytest -n auto --maxprocesses 4 $(ARGS)

lint: $(READY)
	$(RUN) -m ruff check .
	$(RUN) -m ruff format --check .
	$(RUN) -m mypy
	$(VENV)/bin/lint-imports --no-logo
	$(if $(shell command -v actionlint),actionlint,@echo "actionlint is not installed, so the workflows are not checked")

bench-cpu: $(BENCH)
	$(RUN) -m scaleup run cpu $(ARGS)

# prepare.py stops at once without a GPU. Otherwise it installs what is missing and prints the interpreter to use.
bench-gpu:
	@python="$$($(PYTHON) bench/prepare.py gpu $(VENV))" && PYTHONPATH=.:kernels "$$python" -m scaleup run gpu $(ARGS)

gpu-check:
	@python="$$($(PYTHON) bench/prepare.py gpu $(VENV) pytest)" && PYTHONPATH=.:kernels "$$python" bench/gpu_check.py $(ARGS)

# Other plug-ins would add their import time to every one of the gate's processes.
perf-check: $(READY)
	PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 $(RUN) -m scaleup gate '$(BASE)' $(filter-out --all,$(ARGS)) -- $(SUITE)

install-check: $(READY)
	$(RUN) bench/install_check.py $(ARGS)
