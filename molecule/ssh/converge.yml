---
- name: Build the cluster of the inventory
  ansible.builtin.import_playbook: stowage.kubeadm.site
