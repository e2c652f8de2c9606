---
argument_specs:
  main:
    short_description: Empty the nodes that a cluster can do without
    description: >-
      Rehearses a plan on a real scheduler, moves pods one at a time, and leaves the emptied nodes cordoned. Each pod
      has C(drain_timeout) to be evicted, and as long again to be replaced. Run it in one play on all control-plane
      nodes.
    author: The Stowage maintainers
    examples: |
      - name: Free up to five nodes
        hosts: kube_control_plane
        gather_facts: false
        vars:
          consolidate_max_nodes: 5
          consolidate_move: [empty-dir]
        roles:
          - role: stowage.kubeadm.consolidate
    options:
      consolidate_spare_nodes:
        description: What stays must hold every request after losing this many of its largest nodes.
        type: int
        default: 1
      consolidate_max_nodes:
        description: Free at most this many nodes. Those that an earlier run freed count while they are in the cluster.
        type: int
      consolidate_move:
        description: Also move these kinds of pods, which otherwise hold their nodes.
        type: list
        elements: str
        choices: [single-replica, statefulset, job, empty-dir]
        default: []
      consolidate_plan_digest:
        description: The digest that C(--check) or the preview gave. The run refuses any other plan.
        type: str
      consolidate_release:
        description: Uncordon the nodes that this role cordoned, and no others. Nothing else is done.
        type: bool
        default: false
