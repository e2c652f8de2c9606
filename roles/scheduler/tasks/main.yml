---
# One host drives the others by delegation. With `serial`, a failed batch would end the playbook before the rollback.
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
        step: read

    - name: Plan the rollout
      stowage.kubeadm._scheduler:
        step: plan
      run_once: true
      register: __scheduler_plan

    - name: Have each node's own scheduler check the file
      stowage.kubeadm._scheduler:
        step: vet

    - name: Change one node at a time
      stowage.kubeadm._scheduler:
        step: apply
      loop: "{{ __scheduler_plan.order | default([]) }}"
      delegate_to: "{{ item }}"
      run_once: true

    - name: Prove the profiles and update kubeadm-config
      stowage.kubeadm._scheduler:
        step: prove
      run_once: true

  rescue:
    - name: Read the leader's log
      stowage.kubeadm._scheduler:
        step: quote

    - name: List the nodes to roll back
      stowage.kubeadm._scheduler:
        step: list_undo
      run_once: true
      register: __scheduler_undo

    - name: Roll back one node at a time
      stowage.kubeadm._scheduler:
        step: undo
      loop: "{{ __scheduler_undo.hosts }}"
      delegate_to: "{{ item }}"
      run_once: true

    - name: Say what state the scheduler is in
      stowage.kubeadm._scheduler:
        step: fail
        failure: "{{ ansible_failed_result.msg | default('A task failed.') }}"
      run_once: true

  always:
    - name: Release the lock
      stowage.kubeadm._scheduler:
        step: settle
