---
- name: Keep the nodes in step with the inventory
  stowage.kubeadm._cluster:
    step: keep
