---
- name: Build three control-plane nodes
  ansible.builtin.import_playbook: stowage.kubeadm.site
  vars:
    cluster_name: molecule-ha
    control_plane_count: 3
    worker_count: 0
    scheduler_profiles: []
