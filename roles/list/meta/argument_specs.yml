---
argument_specs:
  main:
    short_description: List the local container clusters
    description: >-
      Lists each container cluster of the Docker engine, with its state, nodes, version and profiles. It connects to
      no node.
    author: The Stowage maintainers
    examples: |
      - name: List the local clusters
        hosts: localhost
        gather_facts: false
        roles:
          - role: stowage.kubeadm.list
          - role: stowage.kubeadm.report
    options: {}
