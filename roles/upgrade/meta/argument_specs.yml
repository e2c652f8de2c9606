---
argument_specs:
  main:
    short_description: Move a kubeadm cluster to another version
    description: >-
      Checks, backs up and upgrades the cluster to C(kube_version), and proves the scheduler profiles again. Run it in
      one play on all nodes.
    author: The Stowage maintainers
    examples: |
      - name: Upgrade, two workers at a time
        hosts: kube_control_plane:kube_node
        gather_facts: false
        vars:
          kube_version: 1.34.3
          upgrade_batch_size: 2
        roles:
          - role: stowage.kubeadm.upgrade
    options:
      upgrade_batch_size:
        description: How many workers are upgraded at a time.
        type: int
        default: 1
      upgrade_discard_edits:
        description: >-
          Go ahead although kubeadm will wipe hand edits of manifests, of the kubelet's configuration or of add-ons.
        type: bool
        default: false
      upgrade_skip_addons:
        description: The add-ons to leave as they are, with their edits and old version. It needs 1.32 or later.
        type: list
        elements: str
        choices: [coredns, kube-proxy]
        default: []
      upgrade_etcd_snapshot_taken:
        description: With external etcd, your word that you have a snapshot.
        type: bool
        default: false
      upgrade_plan_digest:
        description: >-
          The digest that C(--check) printed. The run stops before any change if the cluster, the versions, the order
          or the edits and data that would be lost are not the same.
        type: str
      drain_timeout:
        description: How long a drain may take, in seconds or as in C(5m).
        type: str
        default: 360s
      drain_discard_data:
        description: Drain pods that keep data in an emptyDir, or that have no owner, although that loses them.
        type: bool
        default: false
