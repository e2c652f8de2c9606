---
# Roll scheduler profiles onto any kubeadm cluster, whoever built it.
- name: Find the cluster
  ansible.builtin.import_playbook: _find.yml
  vars:
    _stowage_playbook: scheduler

- name: Roll out the scheduler profiles
  hosts: "{{ query('stowage.kubeadm._hosts', 'control_plane') }}"
  strategy: linear
  gather_facts: false
  any_errors_fatal: true
  vars: {_stowage_reports: true}
  tasks:
    - name: Do the work
      block:
        - name: Roll out the scheduler profiles
          ansible.builtin.import_role:
            name: stowage.kubeadm.scheduler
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
