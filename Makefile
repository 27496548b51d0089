PYTHON ?= python3
BIN := .venv/bin
NATIVE := $(shell find native -name '*.cpp' -o -name '*.hpp')

# The tests start hundreds of servers, and each would compile the package anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint format dist release clean

demo: .venv/installed
	$(BIN)/streamapi demo

# Tests spend much of their time waiting for servers, so they run on more workers than cores.
test: .venv/installed
	$(BIN)/pytest -q -n 6 $(TESTS)

lint: .venv/linters
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	$(BIN)/clang-format --dry-run --Werror $(NATIVE)

format: .venv/linters
	$(BIN)/ruff format .
	$(BIN)/clang-format -i $(NATIVE)

# The wheel is built from the sdist, and gets the oldest manylinux tag that its symbols allow.
dist:
	rm -rf build/dist dist
	$(PYTHON) -m venv build/dist
	build/dist/bin/pip install --quiet auditwheel build patchelf twine
	build/dist/bin/python -m build --outdir build/dist/raw
	PATH="$(CURDIR)/build/dist/bin:$$PATH" auditwheel repair --wheel-dir dist build/dist/raw/*.whl
	cp build/dist/raw/*.tar.gz dist
	build/dist/bin/pip wheel --quiet --no-deps -Cwheel.cmake=false --wheel-dir dist dist/*.tar.gz
	build/dist/bin/twine check --strict dist/*

release: dist .venv/installed
	.ci/clients dist/*-none-any.whl
	$(PYTHON) -m venv --clear build/release
	build/release/bin/pip install --quiet dist/*manylinux*.whl
	STREAMAPI_INSTALLATION=build/release $(BIN)/pytest -q tests/deployment/test_installation.py
	.ci/image dist/*.tar.gz $(BASE)

clean:
	rm -rf .venv build dist

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml $(shell find native -name CMakeLists.txt) $(NATIVE) | $(BIN)/python
	$(BIN)/pip install --quiet --editable '.[test]'
	touch $@

.venv/linters: .venv/installed
	$(BIN)/pip install --quiet $$($(BIN)/python -c "import tomllib; \
		print(*tomllib.load(open('pyproject.toml', 'rb'))['project']['optional-dependencies']['lint'])")
	touch $@
