---
- name: Stop the containers
  stowage.kubeadm._containers:
    step: stop
  run_once: true
