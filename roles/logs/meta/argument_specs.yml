---
argument_specs:
  main:
    short_description: Gather the nodes' logs into a folder
    description: >-
      Gathers the journals, the control plane's logs and the manifests, with keys and tokens hidden. It changes
      nothing on the nodes, and needs no API server. Run it in one play on all nodes.
    author: The Stowage maintainers
    examples: |
      - name: Gather the logs of the inventory's nodes
        hosts: kube_control_plane:kube_node
        gather_facts: false
        vars:
          logs_dir: incident-logs
        roles:
          - role: stowage.kubeadm.logs
    options:
      logs_dir:
        description: A new or empty folder on the controller. By default C(stowage-logs-TIME) in the working directory.
        type: path
