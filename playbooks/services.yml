---
# List every Service, with URLs that work from the controller.
- name: Find the cluster
  ansible.builtin.import_playbook: _find.yml
  vars:
    _stowage_playbook: services

- name: List the Services
  hosts: "{{ query('stowage.kubeadm._hosts', 'control_plane') }}"
  strategy: linear
  gather_facts: false
  any_errors_fatal: true
  vars: {_stowage_reports: true}
  tasks:
    - name: Do the work
      block:
        - name: List the Services
          ansible.builtin.import_role:
            name: stowage.kubeadm.services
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
