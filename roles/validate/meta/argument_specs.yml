---
argument_specs:
  main:
    short_description: Validate a scheduler configuration file
    description: Checks a file as the kube-scheduler of C(kube_version) would, with no cluster.
    author: The Stowage maintainers
    examples: |
      - name: Check a file before it goes to a cluster
        hosts: localhost
        gather_facts: false
        vars:
          stowage_config_file: scheduler.yaml
          kube_version: 1.31.4
        roles:
          - role: stowage.kubeadm.validate
    options:
      stowage_config_file:
        description: The KubeSchedulerConfiguration on the controller. It must be set.
        type: path
