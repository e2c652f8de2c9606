---
argument_specs:
  main:
    short_description: Roll scheduler profiles onto a kubeadm cluster
    description: >-
      Validates the profiles, changes one control-plane node at a time, proves each profile with a pod, and updates
      kubeadm-config. A failure rolls every node back. Run it in one play on all control-plane nodes, without
      C(serial).
    author: The Stowage maintainers
    examples: |
      - name: Add a profile that packs pods
        hosts: kube_control_plane
        gather_facts: false
        vars:
          scheduler_profiles:
            - {schedulerName: batch, preset: pack}
        roles:
          - role: stowage.kubeadm.scheduler
    options:
      scheduler_profiles:
        description: >-
          A list of upstream profile entries, each of which may also have C(preset), C(resources) and C(state). A
          named profile is replaced whole, and others stay. With neither this nor C(scheduler_config_file), a cluster
          that has never had a rollout gets C(most-allocated-scheduler) with the C(pack) preset.
        type: raw
      scheduler_config_file:
        description: >-
          A whole KubeSchedulerConfiguration on the controller, in place of the list. It is merged in the same way.
        type: path
      scheduler_routes:
        description: >-
          Routes, which send new pods to a profile. Each has a C(schedulerName), either C(namespaces) or a
          C(namespaceSelector), and may have a C(podSelector) and a C(state). The entries for a profile replace its
          routes, and other profiles' routes stay.
        type: list
        elements: dict
      scheduler_extra_plugins:
        description: The plugins that a custom scheduler image adds.
        type: list
        elements: str
        default: []
      scheduler_plan_digest:
        description: The digest that C(--check) printed. The run refuses any other plan.
        type: str
      scheduler_restore:
        description: Go back to the state before the last change. A second restore goes back no further.
        type: bool
        default: false
      scheduler_uninstall:
        description: Take back all that Stowage has ever done to the scheduler, and remove its routes and backups.
        type: bool
        default: false
      scheduler_force:
        description: Remove a profile even though workloads name it, or keep one that can place no pod today.
        type: bool
        default: false
      scheduler_timeout:
        description: Seconds that a restarted scheduler has to become healthy.
        type: int
        default: 90
      scheduler_probe_timeout:
        description: Seconds that the scheduler has to answer the probe pods.
        type: int
        default: 30
      scheduler_probe_namespace:
        description: The namespace of the probe pods.
        type: str
        default: kube-system
      scheduler_probe_pod:
        description: Part of a pod, which is laid over the probe pod, for a cluster whose admission rules refuse that.
        type: dict
        default: {}
