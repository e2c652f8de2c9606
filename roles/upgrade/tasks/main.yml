---
- name: Begin the role
  stowage.kubeadm._run:
    step: begin
    role: upgrade
  run_once: true

- name: Upgrade the cluster
  become: true
  any_errors_fatal: true
  block:
    - name: Read the request
      stowage.kubeadm._upgrade:
        step: begin
      run_once: true

    - name: Take the lock and survey the nodes
      stowage.kubeadm._upgrade:
        step: survey

    - name: Read the scheduler's files
      stowage.kubeadm._upgrade:
        step: read_files

    - name: Plan the upgrade
      stowage.kubeadm._upgrade:
        step: make_plan
      run_once: true
      register: __upgrade_plan

    - name: Ask kubeadm what it would write
      stowage.kubeadm._upgrade:
        step: compare

    - name: Check that no hand edit is lost
      stowage.kubeadm._upgrade:
        step: check_edits
      run_once: true

    - name: Fetch the programs and images
      stowage.kubeadm._upgrade:
        step: fetch

    - name: Back up
      stowage.kubeadm._upgrade:
        step: back_up

    - name: Keep the scheduler's file in kubeadm-config
      stowage.kubeadm._upgrade:
        step: patch
      when: inventory_hostname == __upgrade_plan.operator | default('')

    - name: Upgrade batch by batch
      ansible.builtin.include_tasks: batch.yml
      loop: "{{ __upgrade_plan.batches | default([]) }}"
      loop_control:
        loop_var: __upgrade_batch

    - name: Prove the profiles again
      stowage.kubeadm._upgrade:
        step: prove
      when: inventory_hostname == __upgrade_plan.operator | default('')

    - name: Remove what only the upgrade needed
      stowage.kubeadm._upgrade:
        step: tidy

  always:
    - name: Release the lock
      stowage.kubeadm._upgrade:
        step: release_lock
