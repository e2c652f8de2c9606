---
- name: Begin the role
  stowage.kubeadm._run:
    step: begin
    role: status
  run_once: true

- name: Audit the scheduler
  become: true
  any_errors_fatal: true
  block:
    - name: Survey the control plane
      stowage.kubeadm._status:
        step: survey

    - name: Look for faults
      stowage.kubeadm._status:
        step: find_faults
      run_once: true
