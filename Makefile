PYTHON ?= python3
BIN := .venv/bin
COMPILED := $(shell grep -rlE --include='*.py' '^(import|from) cython' streamnb) $(shell find streamnb -name '*.pxd')

.PHONY: demo test lint kafka soak bench build clean

demo: .venv/.has-fast build
	$(BIN)/streamnb demo

test: .venv/.has-dev build
	$(BIN)/pytest $(ARGS)

# The checkers must see consumers/ where it is installed, as streamnb.consumers.
lint: .venv/.has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	rm -rf build/lint && mkdir -p build/lint
	cp -Rp streamnb build/lint/ && cp -Rp consumers build/lint/streamnb/
	cd build/lint && ../../$(BIN)/mypy --config-file ../../pyproject.toml --cache-dir ../mypy streamnb

kafka: .venv/.has-dev build
	$(BIN)/python -m tests.kafka.broker

soak: .venv/.has-dev build
	$(BIN)/python -m tests.kafka.soak $(ARGS)

bench: .venv/.has-bench build
	$(BIN)/python -m benchmarks $(ARGS)

build: .venv/.built

clean:
	rm -rf .venv build *.egg-info
	find streamnb -name '*.so' -delete

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.has-%: pyproject.toml setup.py | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[$*]'
	touch $@ .venv/.built

.venv/.built: $(COMPILED) | $(BIN)/python
	$(BIN)/python -m pip install --quiet --no-deps --editable .
	touch $@
