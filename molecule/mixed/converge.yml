---
- name: Build one node
  ansible.builtin.import_playbook: stowage.kubeadm.site
  vars:
    cluster_name: molecule-mixed
    worker_count: 0
