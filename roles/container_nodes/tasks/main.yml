---
- name: Begin the role
  stowage.kubeadm._run:
    step: begin
    role: container_nodes
  run_once: true

- name: Survey the machines that join through a tunnel
  stowage.kubeadm._containers:
    step: survey
  become: true
  any_errors_fatal: true

- name: Check the request and build the images
  stowage.kubeadm._containers:
    step: check
  run_once: true

- name: Create and start the containers
  stowage.kubeadm._containers:
    step: create
  run_once: true
