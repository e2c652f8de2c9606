---
namespace: stowage
name: kubeadm
version: 0.1.0
readme: README.md
authors:
  - The Stowage maintainers
description: Build kubeadm clusters and roll kube-scheduler profiles onto them safely.
license:
  - MIT
tags: [infrastructure, linux, kubernetes, kubeadm, scheduler, docker]
# Galaxy requires an address. This one is a placeholder until the project is published.
repository: https://example.org/stowage/kubeadm
build_ignore:
  - .*
  - "*.tar.gz"
  - Makefile
  - ansible.cfg
  - bench
  - collections
  - molecule
  - no-inventory.yml
  - pyproject.toml
  - requirements-dev.txt
  - scripts
  - site.yml
  - stowage.yml
  - tests
