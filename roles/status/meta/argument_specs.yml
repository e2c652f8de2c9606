---
argument_specs:
  main:
    short_description: Audit a kubeadm cluster's scheduler
    description: >-
      Shows what each control-plane node's scheduler really serves, and fails when it finds a fault. It changes
      nothing. Run it in one play on all control-plane nodes.
    author: The Stowage maintainers
    examples: |
      - name: Fail if the scheduler has a fault
        hosts: kube_control_plane
        gather_facts: false
        vars:
          status_other_schedulers: [volcano]
        roles:
          - role: stowage.kubeadm.status
    options:
      status_placement:
        description: >-
          Also show how full each node is, how few could hold the requests, and which workloads have all replicas on
          one node.
        type: bool
        default: false
      status_other_schedulers:
        description: Scheduler names that some other scheduler serves. Pods that wait for one of these are no fault.
        type: list
        elements: str
        default: []
