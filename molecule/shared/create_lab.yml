---
- name: Create the hosts and the mirror
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Run the lab's script
      ansible.builtin.command:
        argv:
          - "{{ ansible_playbook_python }}"
          - -m
          - support.scenario
          - create
          - "{{ lookup('env', 'MOLECULE_SCENARIO_NAME') }}"
      environment:
        PYTHONPATH: "{{ playbook_dir }}/../../collections:{{ playbook_dir }}/../../tests"
      changed_when: true
