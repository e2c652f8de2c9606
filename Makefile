PYTHON ?= python3
VENV := $(CURDIR)/.venv
export PATH := $(VENV)/bin:$(PATH)
export ANSIBLE_CONFIG := $(CURDIR)/ansible.cfg
# So that only an explicit ARGS="-i ..." can aim these targets at a cluster other than the local one.
export ANSIBLE_INVENTORY := $(CURDIR)/no-inventory.yml
# ansible-core 2.19 trips this warning of the cryptography package on every start.
export PYTHONWARNINGS := ignore:DSA is deprecated
# The ends of the range in meta/runtime.yml, a Python that the newest supports, and where their environments go.
OLDEST_ANSIBLE := 2.18.1
NEWEST_ANSIBLE := 2.22.*
NEWEST_PYTHON := 3.14
ENVS ?= $(VENV)/ansible

.PHONY: up destroy check test test-oldest test-ansible test-all test-vm bench bench-placement docs dist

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

test: check test-oldest
	pytest -q -m "not long" tests/binary
	molecule test --scenario-name default
	pytest -v --durations=10 -m "not long" tests/cluster

test-oldest: $(ENVS)/oldest/ready
	$(ENVS)/oldest/bin/pytest -q -m "not long" tests/controller

test-ansible: $(ENVS)/oldest/ready $(ENVS)/newest/ready
	$(ENVS)/oldest/bin/pytest -q tests/unit tests/controller
	$(ENVS)/newest/bin/pytest -q tests/unit tests/controller

test-all: test test-ansible
	pytest -q tests/controller
	molecule test --scenario-name ha
	molecule test --scenario-name mixed
	molecule test --scenario-name ssh
	molecule test --scenario-name upgrade
	molecule test --scenario-name foreign
	pytest -v --durations=10 -m long tests/binary tests/cluster

test-vm: .venv/development
	pytest -v -rP --durations=10 tests/vm

bench: .venv/development
	PYTHONPATH=collections:tests python -m bench.speed $(ARGS)

bench-placement: .venv/development
	PYTHONPATH=collections python -m bench.placement $(ARGS)

docs: .venv/development
	PYTHONPATH=collections python -m scripts.variables_page

dist: .venv/development
	python -m build --wheel --outdir dist
	ansible-galaxy collection build --force --output-path dist

.venv/bin/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Stowage needs Python 3.11 or later. Name one: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

.venv/run-time: requirements.txt | .venv/bin/pip
	.venv/bin/pip install --quiet -r requirements.txt
	@touch $@

.venv/development: requirements.txt requirements-dev.txt | .venv/bin/pip
	.venv/bin/pip install --quiet -r requirements-dev.txt
	@touch $@ .venv/run-time

# $(1) is a Python, and $(2) a version of ansible-core.
define ansible_environment
$(1) -m venv --clear $(@D)
$(@D)/bin/pip install --quiet --no-compile -r requirements.txt -c requirements-dev.txt \
	'ansible-core==$(2)' ansible-runner hypothesis mypy pytest types-docker types-PyYAML
@touch $@
endef

$(ENVS)/oldest/ready: requirements.txt requirements-dev.txt
	$(call ansible_environment,$(PYTHON),$(OLDEST_ANSIBLE))

$(ENVS)/newest/ready: requirements.txt requirements-dev.txt | $(ENVS)/python-$(NEWEST_PYTHON)/bin/python
	$(call ansible_environment,$(ENVS)/python-$(NEWEST_PYTHON)/bin/python,$(NEWEST_ANSIBLE))

$(ENVS)/python-%/bin/python: | $(ENVS)/oldest/ready
	$(ENVS)/oldest/bin/python -m scripts.conda_python $* $(ENVS)/python-$*
