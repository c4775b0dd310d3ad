PYTHON ?= python3
PINS = --constraint constraints.txt
PYTEST = .venv/bin/pytest --numprocesses 2 --dist worksteal

.PHONY: demo test test-all lint docs notebooks pins

demo: .venv-demo/ready
	.venv-demo/bin/tripeaks evaluate

test: .venv/ready
	$(PYTEST) -m "not slow"

test-all: .venv/peers
	$(PYTEST)

lint: .venv/ready
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports

docs: .venv/ready
	.venv/bin/sphinx-build --quiet --fail-on-warning docs site

# From the top folder, so that the notebooks' links into docs/ work.
notebooks: .venv/ready
	.venv/bin/jupyter lab --LabApp.default_url=/lab/tree/notebooks

# One lock for every platform and Python. It needs uv; add --upgrade to move on.
pins:
	uv pip compile --quiet pyproject.toml --extra dev --universal --python-version 3.11.2 \
		--no-annotate --custom-compile-command 'make pins' --output-file constraints.txt

.venv-demo/ready: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv-demo
	.venv-demo/bin/pip install --quiet $(PINS) --editable .
	touch $@

# torch goes first, so that a CPU build is taken where pip is set up to find one.
.venv/ready: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	.venv/bin/pip install --quiet $(shell grep '^torch==' constraints.txt)
	.venv/bin/pip install --quiet $(PINS) --editable '.[dev]'
	touch $@

# Apart from the rest, since some need other versions of our dependencies.
.venv/peers: .venv/ready tests/peers.txt
	rm -rf $@
	.venv/bin/pip install --quiet --no-deps --no-compile --target $@ --requirement tests/peers.txt
