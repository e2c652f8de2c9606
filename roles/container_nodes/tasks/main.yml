---
- name: Begin the role
  stowage.kubeadm._run:
    step: begin
    role: container_nodes
  run_once: true

- name: Check the request and build the images
  stowage.kubeadm._containers:
    step: check
  run_once: true

- name: Create and start the containers
  stowage.kubeadm._containers:
    step: create
  run_once: true
