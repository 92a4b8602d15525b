# lz4 and Quix Streams' RocksDB have no builds for a later Python yet. Without that one, any will do.
PYTHON ?= $(or $(shell command -v python$$(cat .python-version)),python3)
BIN := .venv/bin
COMPILED := $(shell grep -rlE --include='*.py' '^(import|from) cython' streamnb consumers) $(shell find streamnb -name '*.pxd')
CHECKED_TESTS := tests/library tests/spam tests/kafka/clients/test_decoder.py \
	tests/kafka/clients/test_encoder.py tests/records/test_columns.py tests/records/test_template.py \
	--deselect tests/library/test_river.py
# Each process has a broker of its own, which its tests may kill. Those tests mostly wait, so three
# processes suit even two cores.
PARALLEL := --numprocesses 3 --dist loadfile --no-loadscope-reorder

# The tests start hundreds of processes, and none should compile the source again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-quick test-checked lint kafka soak bench build clean

demo: .venv/.has-fast build
	$(BIN)/streamnb demo

test: .venv/.has-dev build build/engines/.installed
	$(BIN)/pytest $(PARALLEL) $(ARGS)

test-quick: .venv/.has-dev build
	$(BIN)/pytest $(PARALLEL) -m "not slow" $(ARGS)

# The compiled loops use pointers, so besides Cython's own checks this build has sanitizers.
test-checked: .venv/.has-dev
	STREAMNB_CHECKED=1 $(BIN)/python setup.py --quiet build --build-base build/checked --build-lib build/checked/lib
	LD_PRELOAD="$$($(CC) -print-file-name=libasan.so) $$($(CC) -print-file-name=libstdc++.so.6)" \
	ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1 PYTHONMALLOC=malloc STREAMNB_CHECKED=1 \
	$(BIN)/pytest -o pythonpath="build/checked/lib ." --capture=sys $(PARALLEL) $(CHECKED_TESTS) $(ARGS)

# The checkers must see consumers/ where it is installed, as streamnb.consumers, and the import
# checker must see C-level imports as ordinary ones.
lint: .venv/.has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	rm -rf build/lint && mkdir -p build/lint
	cp -Rp pyproject.toml streamnb build/lint/ && cp -Rp consumers build/lint/streamnb/
	cd build/lint && ../../$(BIN)/mypy --cache-dir ../mypy streamnb
	find build/lint -name '*.so' -delete
	find build/lint -name '*.py' -exec sed -i.orig 's/^from cython.cimports.streamnb/from streamnb/' {} +
	cd build/lint && ../../$(BIN)/lint-imports --no-cache --no-logo

kafka: .venv/.has-dev build
	$(BIN)/python -m tests.kafka.broker

soak: .venv/.has-dev build
	$(BIN)/python -m tests.kafka.soak $(ARGS)

bench: .venv/.has-bench build
	$(BIN)/python -m benchmarks $(ARGS)

build: .venv/.built

clean:
	rm -rf .venv build *.egg-info
	find streamnb consumers -name '*.so' -delete

$(BIN)/python:
	$(PYTHON) -m venv .venv

# For the recipes of docs/engines.md. Kept apart, as Quix would hold confluent-kafka back.
build/engines/.installed: | .venv/.has-dev
	rm -rf $(@D)
	$(BIN)/python -m pip install --quiet --no-warn-conflicts --target $(@D) 'quixstreams==3.28.*' 'pyspark==4.3.*'
	touch $@

# Every extra includes `fast`.
.venv/.has-%: pyproject.toml setup.py | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[$*]'
	touch $@ .venv/.has-fast .venv/.built

.venv/.built: $(COMPILED) | $(BIN)/python
	$(BIN)/python -m pip install --quiet --no-deps --editable .
	touch $@
