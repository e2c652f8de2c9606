---
- name: Begin the role
  stowage.kubeadm._run:
    step: begin
    role: services
  run_once: true

- name: List the Services
  become: true
  any_errors_fatal: true
  block:
    - name: Ask the cluster
      stowage.kubeadm._services:
        step: ask_services

    - name: Work out the URLs
      stowage.kubeadm._services:
        step: show_services
      run_once: true
