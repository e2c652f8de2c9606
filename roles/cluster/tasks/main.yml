---
- name: Begin the role
  stowage.kubeadm._run:
    step: begin
    role: cluster
  run_once: true

- name: Build the cluster
  become: true
  any_errors_fatal: true
  block:
    - name: Survey the hosts
      stowage.kubeadm._cluster:
        step: survey

    - name: Run the preflight and fetch Kubernetes
      stowage.kubeadm._cluster:
        step: make_plan
      run_once: true
      register: __cluster_plan

    # Ansible forks for each host of each task, even of one that it skips, so a cluster that is whole takes fewer.
    - name: Build the cluster or keep it in step
      ansible.builtin.include_tasks: "{{ 'keep.yml' if __cluster_plan.is_whole | default(false) else 'build.yml' }}"

    - name: Label the nodes and wait until they work
      stowage.kubeadm._cluster:
        step: verify

    - name: Save the kubeconfig
      stowage.kubeadm._cluster:
        step: conclude
      run_once: true
  always:
    - name: Stop listening and release the lock
      stowage.kubeadm._cluster:
        step: clean_up
