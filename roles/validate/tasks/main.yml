---
- name: Begin the report
  stowage.kubeadm._run:
    step: reset
    playbook: validate
  run_once: true

- name: Validate the file
  stowage.kubeadm._validate:
    step: judge
  run_once: true
