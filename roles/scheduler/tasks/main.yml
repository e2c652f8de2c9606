---
- name: Begin the role
  stowage.kubeadm._run:
    step: begin
    role: scheduler
  run_once: true

# Each node's turn is an included task. With `serial`, a failed batch would end the playbook before the rollback, and
# with `delegate_to`, Ansible resolves a connection variable that is a template for the wrong host.
- name: Roll out the scheduler profiles
  become: true
  any_errors_fatal: true
  block:
    - name: Read the wanted profiles
      stowage.kubeadm._scheduler:
        step: begin
      run_once: true

    - name: Take the lock and survey the control plane
      stowage.kubeadm._scheduler:
        step: survey

    - name: Read the files that other nodes name
      stowage.kubeadm._scheduler:
        step: read_files

    - name: Plan the rollout
      stowage.kubeadm._scheduler:
        step: make_plan
      run_once: true
      register: __scheduler_plan

    - name: Have each node's own scheduler check the file
      stowage.kubeadm._scheduler:
        step: validate

    - name: Stop any route whose profile goes
      stowage.kubeadm._scheduler:
        step: pause

    - name: Take the nodes in the plan's order
      ansible.builtin.include_tasks: change.yml
      loop: "{{ __scheduler_plan.hosts | default([]) }}"
      loop_control:
        loop_var: __scheduler_host

    - name: Prove the profiles and update kubeadm-config
      stowage.kubeadm._scheduler:
        step: prove

    - name: Change any routes and prove them
      stowage.kubeadm._scheduler:
        step: route

    - name: Finish the uninstall if this is one
      stowage.kubeadm._scheduler:
        step: clear

  rescue:
    - name: Read the leader's log
      stowage.kubeadm._scheduler:
        step: investigate

    - name: List the nodes to roll back
      stowage.kubeadm._scheduler:
        step: list_undo
      run_once: true
      register: __scheduler_undo

    - name: Take the changed nodes in reverse
      ansible.builtin.include_tasks: roll_back.yml
      loop: "{{ __scheduler_undo.hosts | default([]) }}"
      loop_control:
        loop_var: __scheduler_host

    - name: Put the stopped routes back
      stowage.kubeadm._scheduler:
        step: resume

    - name: Say what state the scheduler is in
      stowage.kubeadm._scheduler:
        step: fail
        failure: "{{ ansible_failed_result.msg | default('A task failed.') | string }}"
      run_once: true

  always:
    - name: Release the lock
      stowage.kubeadm._scheduler:
        step: settle
