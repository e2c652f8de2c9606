---
# Check the KubeSchedulerConfiguration stowage_config_file as kube-scheduler of kube_version would, with no cluster.
- name: Validate the scheduler configuration
  hosts: all:localhost
  strategy: linear
  gather_facts: false
  any_errors_fatal: true
  vars: {_stowage_reports: true}
  tasks:
    - name: Do the work
      block:
        - name: Validate the file
          ansible.builtin.import_role:
            name: stowage.kubeadm.validate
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
