---
# A read-only audit of the scheduler. It fails when it finds a fault.
- name: Find the cluster
  ansible.builtin.import_playbook: _find.yml
  vars:
    _stowage_playbook: status

- name: Audit the scheduler
  hosts: "{{ query('stowage.kubeadm._hosts', 'control_plane') }}"
  strategy: linear
  gather_facts: false
  any_errors_fatal: true
  vars: {_stowage_reports: true}
  tasks:
    - name: Do the work
      block:
        - name: Audit the scheduler
          ansible.builtin.import_role:
            name: stowage.kubeadm.status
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
