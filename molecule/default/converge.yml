---
- name: Build the default cluster
  ansible.builtin.import_playbook: stowage.kubeadm.site
  vars:
    cluster_name: molecule-default
