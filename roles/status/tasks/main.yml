---
- name: Audit the scheduler
  become: true
  any_errors_fatal: true
  block:
    - name: Survey the control plane
      stowage.kubeadm._status:
        step: survey

    - name: Look for faults
      stowage.kubeadm._status:
        step: judge
      run_once: true
