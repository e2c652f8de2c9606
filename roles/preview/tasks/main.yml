---
- name: Begin the role
  stowage.kubeadm._run:
    step: begin
    role: preview
  run_once: true

- name: Preview what packing saves
  become: true
  any_errors_fatal: true
  block:
    - name: Read the request
      stowage.kubeadm._preview:
        step: begin
      run_once: true

    - name: Survey the control plane
      stowage.kubeadm._preview:
        step: survey

    - name: Read the nodes and pods
      stowage.kubeadm._preview:
        step: read_cluster

    - name: Rehearse on a real scheduler
      stowage.kubeadm._preview:
        step: rehearse
      run_once: true
