---
- name: Begin the role
  stowage.kubeadm._run:
    step: begin
    role: container_nodes
  run_once: true

- name: Start the cluster
  become: true
  any_errors_fatal: true
  block:
    - name: Start the containers
      stowage.kubeadm._start_stop:
        step: start
      run_once: true

    - name: Wait until the cluster works
      stowage.kubeadm._start_stop:
        step: resume

    - name: Wait for the pods behind LoadBalancers
      stowage.kubeadm._start_stop:
        step: await_pods

    - name: Wait until their addresses answer
      stowage.kubeadm._start_stop:
        step: await_addresses

    - name: Say that it runs
      stowage.kubeadm._start_stop:
        step: resumed
      run_once: true
