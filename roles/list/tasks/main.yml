---
- name: Begin the report
  stowage.kubeadm._run:
    step: begin_alone
    role: list
  run_once: true

- name: Ask Docker
  stowage.kubeadm._list:
    step: list_clusters
  run_once: true
