---
argument_specs:
  main:
    short_description: Preview what packing saves
    description: >-
      Replays a cluster's pods on a real scheduler with each profile, and says which nodes could be freed today. It
      changes nothing. It also follows C(consolidate_spare_nodes), C(consolidate_max_nodes) and C(consolidate_move).
      Run it in one play on all control-plane nodes or, for a file, on any host.
    author: The Stowage maintainers
    examples: |
      - name: Preview a cluster from a file
        hosts: localhost
        gather_facts: false
        vars:
          stowage_snapshot: cluster.json
          preview_profiles: [pack]
          preview_html: preview.html
        roles:
          - role: stowage.kubeadm.preview
    options:
      stowage_snapshot:
        description: >-
          A file on the controller from C(kubectl get nodes,pods,... -A -o json) or C(-o yaml). It is read in place
          of a cluster.
        type: path
      preview_profiles:
        description: >-
          The profiles to compare with what runs now: entries as in C(scheduler_profiles), or names of presets. By
          default they are C(scheduler_profiles) and the presets.
        type: list
        elements: raw
      preview_html:
        description: Where on the controller to write the page.
        type: path
