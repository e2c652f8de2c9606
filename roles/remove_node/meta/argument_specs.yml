---
argument_specs:
  main:
    short_description: Take a node out of a cluster
    description: >-
      Drains a node, removes its etcd member, resets the host or removes the container, and deletes the node. Run it
      in one play on all nodes.
    author: The Stowage maintainers
    examples: |
      - name: Take a worker out
        hosts: kube_control_plane:kube_node
        gather_facts: false
        vars:
          stowage_node: worker-3
          drain_timeout: 10m
        roles:
          - role: stowage.kubeadm.remove_node
    options:
      stowage_node:
        description: The node, by its name in the inventory or in the cluster. It must be set.
        type: str
      drain_timeout:
        description: How long a drain may take, in seconds or as in C(5m).
        type: str
        default: 360s
      drain_discard_data:
        description: >-
          Go ahead although that loses pods that have no owner, data in an emptyDir, or the node's local volumes.
        type: bool
        default: false
      remove_node_force:
        description: Go ahead although some of the node's pods would fit on no other node, and stay Pending.
        type: bool
        default: false
      remove_node_plan_digest:
        description: >-
          The digest that C(--check) printed. The run stops before any change if the cluster, the node or what would
          be lost with it is not the same. Pods that merely move may differ.
        type: str
