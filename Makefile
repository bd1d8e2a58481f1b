# Any Python 3 bootstraps uv, which then provides the version in .python-version.
PYTHON ?= python3
UV := .bootstrap/bin/uv
BIN := .venv/bin
READY := .venv/.ready
INSTALL := $(UV) pip install --python $(BIN)/python --constraints constraints.txt --compile-bytecode

.PHONY: run test bench constraints

run: $(READY)
	$(BIN)/gnn-explorer $(ARGS)

test: $(READY)-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy
	$(BIN)/pytest -n 2 --dist loadgroup $(ARGS)

# All sections, or some: make bench ARGS="speed browser"
bench: $(READY)-dev
	$(BIN)/python -m benchmarks $(ARGS)

# Pins the latest allowed releases. torch's GPU libraries differ by platform, so torch alone pins those.
constraints: | $(UV)
	echo "# The tested versions. Regenerate with: make constraints" > constraints.new
	$(UV) pip compile pyproject.toml --all-extras --no-header --no-annotate \
		| grep -Ev '^(nvidia-|cuda-|triton)' >> constraints.new
	mv constraints.new constraints.txt

$(UV):
	$(PYTHON) -m venv .bootstrap
	.bootstrap/bin/pip install --quiet --constraint constraints.txt uv

# Also replaces an environment that was created for another Python version.
.venv/.python-version: .python-version | $(UV)
	cmp -s $< $@ || $(UV) venv --clear .venv
	cp $< $@

$(READY): pyproject.toml constraints.txt .venv/.python-version
	$(INSTALL) --editable .
	touch $@

$(READY)-dev: pyproject.toml constraints.txt .venv/.python-version
	$(INSTALL) --editable '.[dev]'
	touch $@ $(READY)
