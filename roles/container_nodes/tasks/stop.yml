---
- name: Begin the role
  stowage.kubeadm._run:
    step: begin
    role: container_nodes
  run_once: true

- name: Stop the containers
  stowage.kubeadm._start_stop:
    step: stop
  run_once: true
