---
# List the local container clusters.
- name: List the local clusters
  hosts: all:localhost
  strategy: linear
  gather_facts: false
  any_errors_fatal: true
  vars: {_stowage_reports: true}
  tasks:
    - name: Do the work
      block:
        - name: List the clusters
          ansible.builtin.import_role:
            name: stowage.kubeadm.list
            rolespec_validate: false
      rescue:
        - name: Report the failure
          ansible.builtin.import_role:
            name: stowage.kubeadm.report
            tasks_from: failure
            rolespec_validate: false

    - name: Report the result
      ansible.builtin.import_role:
        name: stowage.kubeadm.report
        rolespec_validate: false
