---
- name: Begin the role
  stowage.kubeadm._run:
    step: begin
    role: destroy
  run_once: true

- name: Remove the cluster
  become: true
  any_errors_fatal: true
  block:
    - name: Check the confirmation
      stowage.kubeadm._destroy:
        step: confirm
      run_once: true

    - name: Survey the SSH hosts
      stowage.kubeadm._destroy:
        step: survey

    - name: Check that the hosts are this cluster's
      stowage.kubeadm._destroy:
        step: check
      run_once: true

    - name: Reset the SSH hosts
      stowage.kubeadm._destroy:
        step: reset_host

    - name: Remove the containers and the credentials
      stowage.kubeadm._destroy:
        step: remove
      run_once: true
