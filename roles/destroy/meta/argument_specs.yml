---
argument_specs:
  main:
    short_description: Remove a cluster
    description: >-
      Removes a container cluster's containers, volumes, network, folder and context. Resets SSH hosts that Stowage
      set up. Run it in one play on all nodes.
    author: The Stowage maintainers
    examples: |
      - name: Reset the inventory's SSH hosts
        hosts: kube_control_plane:kube_node
        gather_facts: false
        vars:
          cluster_name: staging
          stowage_confirm: staging
        roles:
          - role: stowage.kubeadm.destroy
    options:
      stowage_confirm:
        description: The cluster's name. SSH hosts are reset only with it.
        type: str
