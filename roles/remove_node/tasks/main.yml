---
- name: Begin the role
  stowage.kubeadm._run:
    step: begin
    role: remove_node
  run_once: true

- name: Remove the node
  become: true
  any_errors_fatal: true
  block:
    - name: Survey the hosts
      stowage.kubeadm._remove_node:
        step: survey

    - name: Check that the node can go
      stowage.kubeadm._remove_node:
        step: make_plan
      run_once: true

    - name: Check what depends on the node
      stowage.kubeadm._remove_node:
        step: inspect

    - name: Drain the node and remove its etcd member
      stowage.kubeadm._remove_node:
        step: drain

    - name: Reset the host
      stowage.kubeadm._remove_node:
        step: reset_host

    - name: Delete the node
      stowage.kubeadm._remove_node:
        step: delete

  always:
    - name: Release the lock
      stowage.kubeadm._remove_node:
        step: release_lock
