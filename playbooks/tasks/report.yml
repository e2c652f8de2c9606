---
- name: End the run
  run_once: true
  block:
    - name: Summarize and write the report
      stowage.kubeadm._run:
        step: report
        failure: "{{ _report_failure | default('') }}"
      register: _report_result

    - name: Hand the report to ansible-runner and AWX
      ansible.builtin.set_stats:
        data:
          stowage: "{{ _report_result.report }}"
        aggregate: false

    - name: Stowage stopped
      ansible.builtin.fail:
        msg: "{{ _report_result.failure }}"
      when: _report_result.report.failed
