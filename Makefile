PYTHON ?= python3
# PyTorch for the tests, which need only its CPU build. Any release from 2.6 will do.
TORCH ?= torch==2.13.0
DEV = .venv/bin

.PHONY: demo test lint docs examples gpu

demo: .venv-demo/.ready
	.venv-demo/bin/shrinkda demo

# Each core runs its own test files on one thread. A test about threads asks for more itself.
test: .venv/.ready
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 MKL_NUM_THREADS=1 \
	$(DEV)/python -m pytest --numprocesses auto --maxprocesses 8 --dist loadfile

lint: .venv/.ready
	$(DEV)/ruff check .
	$(DEV)/ruff format --check .
	$(DEV)/mypy
	$(DEV)/lint-imports

docs: .venv/.ready
	NO_MKDOCS_2_WARNING=1 $(DEV)/mkdocs build --strict

# Rewrites the outputs and pictures in the README, the pages and the notebooks.
examples: .venv/.ready
	$(DEV)/python tests/examples.py

# Runs from the source tree with $(PYTHON)'s own packages, and installs nothing. --list fails
# unless a GPU is usable, so that neither skipped tests nor stand-ins can pass for a run.
gpu: export PYTHONPATH := src:$(PYTHONPATH)
gpu:
	backends=$$($(PYTHON) benchmarks/gpu.py --list) && \
	SHRINKDA_BACKENDS=$$backends $(PYTHON) -m pytest -q -m backend
	$(PYTHON) benchmarks/gpu.py

.venv-demo/.ready: pyproject.toml
	$(PYTHON) -m venv .venv-demo
	.venv-demo/bin/python -m pip install --quiet --editable .
	touch $@

.venv/.ready: pyproject.toml
	$(PYTHON) -m venv .venv
	$(DEV)/python -m pip install --quiet --editable '.[dev]' '$(TORCH)'
	touch $@
