---
# Make the cluster match the inventory: nodes, kubeadm, the pod network and the scheduler profiles.
- name: Find the cluster
  ansible.builtin.import_playbook: _find.yml
  vars:
    _stowage_playbook: site

- name: Build the cluster
  hosts: "{{ query('stowage.kubeadm._hosts', 'all') }}"
  strategy: linear
  gather_facts: false
  any_errors_fatal: true
  vars: {_stowage_reports: true}
  tasks:
    - name: Do the work
      block:
        - name: Supply the container nodes
          ansible.builtin.import_role:
            name: stowage.kubeadm.container_nodes
            rolespec_validate: false

        - name: Make the hosts a cluster
          ansible.builtin.import_role:
            name: stowage.kubeadm.cluster
            rolespec_validate: false
      rescue:
        - name: Report the failure
          ansible.builtin.import_role:
            name: stowage.kubeadm.report
            tasks_from: failure
            rolespec_validate: false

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
