---
namespace: stowage
name: kubeadm
version: 1.0.0
readme: README.md
authors:
  - The Stowage maintainers
description: Build kubeadm clusters and roll kube-scheduler profiles onto them safely.
license:
  - MIT
tags: [infrastructure, linux, kubernetes, kubeadm, scheduler, docker]
build_ignore:
  - .*
  - "*.tar.gz"
  - Makefile
  - ansible.cfg
  - bench
  - cli
  - collections
  - dist
  - molecule
  - no-inventory.yml
  - pyproject.toml
  - requirements-dev.txt
  - scripts
  - site.yml
  - stowage.yml
  - tests
