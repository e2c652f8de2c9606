PYTHON ?= python3
VENV := $(CURDIR)/.venv
export PATH := $(VENV)/bin:$(PATH)
export ANSIBLE_CONFIG := $(CURDIR)/ansible.cfg
# So that only an explicit ARGS="-i ..." can aim these targets at a cluster other than the local one.
export ANSIBLE_INVENTORY := $(CURDIR)/no-inventory.yml
# ansible-core 2.19 trips this warning of the cryptography package on every start.
export PYTHONWARNINGS := ignore:DSA is deprecated

.PHONY: up destroy check test test-all bench bench-placement docs

up: .venv/run-time
	ansible-playbook site.yml $(ARGS)

destroy: .venv/run-time
	ansible-playbook playbooks/destroy.yml $(ARGS)

check: .venv/development
	ruff check .
	ruff format --check .
	yamllint --strict .
	ansible-lint
	lint-imports --no-cache
	mypy
	MYPYPATH=collections:.:tests mypy bench scripts
	pytest -q tests/unit

test: check
	pytest -q -m "not long" tests/binary
	molecule test --scenario-name default
	molecule test --scenario-name ha
	pytest -v --durations=10 -m "not long" tests/cluster

test-all: test
	molecule test --scenario-name mixed
	molecule test --scenario-name ssh
	molecule test --scenario-name upgrade
	molecule test --scenario-name foreign
	pytest -v --durations=10 -m long tests/binary tests/cluster

bench: .venv/development
	PYTHONPATH=collections:tests python -m bench.speed $(ARGS)

bench-placement: .venv/development
	PYTHONPATH=collections python -m bench.placement $(ARGS)

docs: .venv/development
	PYTHONPATH=collections python -m scripts.variables_page

.venv/bin/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Stowage needs Python 3.11 or later. Name one: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

.venv/run-time: requirements.txt | .venv/bin/pip
	.venv/bin/pip install --quiet -r requirements.txt
	@touch $@

.venv/development: requirements.txt requirements-dev.txt | .venv/bin/pip
	.venv/bin/pip install --quiet -r requirements-dev.txt
	@touch $@ .venv/run-time
