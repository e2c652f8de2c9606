---
- name: Report the failure
  ansible.builtin.import_tasks: report.yml
  vars:
    _report_failure: "{{ ansible_failed_result.msg | default('A task failed.') }}"
