---
- name: Build the old cluster
  ansible.builtin.import_playbook: stowage.kubeadm.site
  vars:
    cluster_name: molecule-upgrade
    control_plane_count: 3
    worker_count: 2
    kube_version: 1.33.4
