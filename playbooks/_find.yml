---
# The start of every playbook. It is not a play on localhost alone, because --limit would skip that.
- name: Find the cluster
  hosts: all:localhost
  strategy: linear
  gather_facts: false
  any_errors_fatal: true
  vars: {_stowage_reports: true}
  tasks:
    - name: Do the work
      block:
        - name: Find the cluster
          ansible.builtin.import_role:
            name: stowage.kubeadm.target
            rolespec_validate: false
      rescue:
        - name: Report the failure
          ansible.builtin.import_role:
            name: stowage.kubeadm.report
            tasks_from: failure
            rolespec_validate: false
