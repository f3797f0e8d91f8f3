PYTHON ?= python3
BIN := .venv/bin
ENV := .venv/installed
NETWORK := torch_geometric_fair/federated/network/link

# Timings must not overlap.
.NOTPARALLEL:
.PHONY: docs demo federation-demo test test-long test-install test-lowest lint schema test-sparse benchmarks benchmark-independence benchmark-kge benchmark-links benchmark-scale benchmark-peers benchmark-glove benchmark-skip-gram papers

demo: $(ENV)
	$(BIN)/pyg-fair demo

federation-demo: $(ENV)
	$(BIN)/python examples/federation.py

test: lint
	$(BIN)/pytest --numprocesses 2 --dist worksteal

test-long: $(ENV)
	$(BIN)/pytest -m long --numprocesses 2 --dist worksteal

test-install: $(ENV)
	$(BIN)/pytest -m install

# The tests on the lowest versions that pyproject.toml allows. It downloads several GB.
test-lowest: $(ENV)
	$(PYTHON) -m venv --clear .venv-lowest
	$(BIN)/python -m tests.lowest_versions > .venv-lowest/requirements.txt
	.venv-lowest/bin/pip install --quiet --requirement .venv-lowest/requirements.txt --editable .
	.venv-lowest/bin/pytest --numprocesses 2 --dist worksteal

# A warning, such as a broken link or anchor, fails the build.
docs: $(ENV) .venv-docs/installed
	PYTHONPATH=.venv-docs $(BIN)/python -m sphinx --fail-on-warning --fresh-env --quiet docs build/docs

.venv-docs/installed: requirements-docs.txt | $(ENV)
	$(BIN)/pip install --quiet --upgrade --target .venv-docs --requirement requirements-docs.txt
	touch $@

schema: $(ENV)
	$(BIN)/python -m grpc_tools.protoc --proto_path=$(NETWORK) \
		--descriptor_set_out=$(NETWORK)/schema.binpb schema.proto

lint: $(ENV)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

$(ENV): requirements-dev.txt pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --requirement requirements-dev.txt --editable .
	touch $@

benchmarks: benchmark-glove benchmark-skip-gram benchmark-kge-speed benchmark-peers

benchmark-%: $(ENV)
	$(BIN)/python -m benchmarks.$(subst -,_,$*)

benchmark-independence: $(ENV)
	for part in knee unseen; do $(BIN)/python -m benchmarks.independence.$$part || exit; done

benchmark-decisions: $(ENV)
	for part in against_trees decisions; do $(BIN)/python -m benchmarks.$$part || exit; done

benchmark-removal: $(ENV)
	$(BIN)/python -m benchmarks.removal.run

benchmark-kge: $(ENV)
	for part in quality people against_pykeen; do $(BIN)/python -m benchmarks.kge.$$part || exit; done

benchmark-links: $(ENV)
	for part in gowalla movielens social scale serving newcomers; do $(BIN)/python -m benchmarks.links.$$part || exit; done

benchmark-scale: $(ENV)
	for part in stages against_release estimates sharded; do $(BIN)/python -m benchmarks.scale.$$part || exit; done

benchmark-peers: $(ENV) .venv-pecanpy/installed .venv-biggraph/installed
	$(BIN)/python -m benchmarks.scale.against_peers

benchmark-glove: $(ENV) .venv-grape/installed
	$(BIN)/python -m benchmarks.glove_speed .venv-grape/bin/python

benchmark-skip-gram: $(ENV) .venv-grape/installed
	$(BIN)/python -m benchmarks.skip_gram_speed .venv-grape/bin/python

papers: paper-blogs paper-theorem paper-shilling paper-fan paper-popularity

paper-%: $(ENV)
	$(BIN)/python -m benchmarks.papers.$*

.venv-grape/installed:
	$(PYTHON) -m venv .venv-grape
	.venv-grape/bin/pip install --quiet ensmallen==0.8.100
	touch $@

.venv-pecanpy/installed:
	$(PYTHON) -m venv .venv-pecanpy
	.venv-pecanpy/bin/pip install --quiet pecanpy==2.0.9
	touch $@

# It imports pkg_resources, which later setuptools lack.
.venv-biggraph/installed: requirements-dev.txt
	$(PYTHON) -m venv .venv-biggraph
	.venv-biggraph/bin/pip install --quiet --constraint requirements-dev.txt torchbiggraph==1.0.0 setuptools==80.9.0
	touch $@

# Built beside .venv and not into it, so that `make test` goes on testing a bare install.
.venv-sparse/installed: | $(ENV)
	$(BIN)/pip install --quiet setuptools wheel
	$(BIN)/pip install --no-build-isolation --no-deps --upgrade --target .venv-sparse \
		torch_scatter==2.1.2 torch_sparse==0.6.18
	touch $@

test-sparse: $(ENV) .venv-sparse/installed
	PYTHONPATH=.venv-sparse $(BIN)/python -c "import torch_scatter, torch_sparse"
	PYTHONPATH=.venv-sparse $(BIN)/pytest --numprocesses 2 --dist worksteal
