---
- name: Destroy the scenario's cluster
  ansible.builtin.import_playbook: stowage.kubeadm.destroy
  vars:
    cluster_name: "molecule-{{ lookup('env', 'MOLECULE_SCENARIO_NAME') }}"
