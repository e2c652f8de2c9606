---
argument_specs:
  main:
    short_description: Find the cluster to act on
    description: >-
      Finds the cluster, says which it is, and adds its container nodes to the inventory. Run it in a play of its own,
      on C(all:localhost), before the other roles. An inventory of SSH hosts does not need it.
    author: The Stowage maintainers
    examples: |
      - name: Find the local cluster, or name the nodes of a new one
        hosts: all:localhost
        gather_facts: false
        vars:
          cluster_name: dev
          worker_count: 2
        roles:
          - role: stowage.kubeadm.target
    options:
      cluster_name:
        description: >-
          The cluster's name, a DNS label. Containers are labelled with it, and the kubeconfig context is
          C(stowage-NAME). Building on SSH hosts needs it to be set.
        type: str
        default: stowage
      cluster_dir:
        description: >-
          The folder on the controller that holds the cluster's C(kubeconfig). By default
          C($XDG_STATE_HOME/stowage/NAME).
        type: path
      control_plane_count:
        description: >-
          With no inventory, the number of control-plane nodes. A new cluster gets 1, and an existing one keeps its
          own.
        type: int
      worker_count:
        description: >-
          With no inventory, the number of workers. A new cluster gets 3, and an existing one keeps its own. With 0,
          the control plane runs workloads.
        type: int
      control_plane_group:
        description: The inventory group of the control-plane nodes.
        type: str
        default: kube_control_plane
      worker_group:
        description: The inventory group of the nodes that run workloads.
        type: str
        default: kube_node
      node_provider:
        description: Per host. Whether it is a machine reached over SSH, or a container that Stowage makes.
        type: str
        choices: [ssh, container]
        default: ssh
      stowage_timeout_factor:
        description: >-
          For slow or busy machines, from 1 to 100. Every deadline of every job is multiplied by it, on the controller
          and on the nodes. That includes the other timeout variables and the life of the cluster's lock. A new cluster
          also gets longer leader leases.
        type: float
        default: 1
