---
- name: Begin the report
  stowage.kubeadm._run:
    step: begin_alone
    role: validate
  run_once: true

- name: Validate the file
  stowage.kubeadm._validate:
    step: validate_file
  run_once: true
