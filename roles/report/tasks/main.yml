---
- name: End the run
  run_once: true
  block:
    - name: Summarize and write the report
      stowage.kubeadm._run:
        step: report
        failure: "{{ __report_failure | default('') | string }}"

    - name: End the run
      stowage.kubeadm._run:
        step: end
