---
# Read-only. Gather the nodes' journals, the control plane's logs and the manifests into logs_dir.
- name: Find the cluster
  ansible.builtin.import_playbook: _find.yml
  vars:
    _stowage_playbook: logs

- name: Gather the logs
  hosts: "{{ query('stowage.kubeadm._hosts', 'all') }}"
  strategy: linear
  gather_facts: false
  any_errors_fatal: true
  vars: {_stowage_reports: true}
  tasks:
    - name: Do the work
      block:
        - name: Gather the logs
          ansible.builtin.import_role:
            name: stowage.kubeadm.logs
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
