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

    - name: Try the ports
      block:
        - name: Listen on the pod network's port
          stowage.kubeadm._cluster:
            step: listen

        - name: Check that the hosts reach each other
          stowage.kubeadm._cluster:
            step: try_ports
      always:
        - name: Stop listening
          stowage.kubeadm._cluster:
            step: stop_listening

    - name: Compare the nodes with the inventory
      stowage.kubeadm._cluster:
        step: compare

    - name: Say what would change
      stowage.kubeadm._cluster:
        step: preview
      run_once: true

    - name: Change the hosts
      block:
        - name: Take the lock if nodes are to join or API servers to restart
          stowage.kubeadm._cluster:
            step: take_lock

        - name: Prepare the hosts and start the control plane
          stowage.kubeadm._cluster:
            step: prepare

        - name: Join the new nodes
          stowage.kubeadm._cluster:
            step: join

        - name: Turn admission policies on if routes need them
          stowage.kubeadm._cluster:
            step: enable_routes

        - name: Label the nodes and wait until they work
          stowage.kubeadm._cluster:
            step: verify

        - name: Save the kubeconfig
          stowage.kubeadm._cluster:
            step: conclude
      always:
        - name: Release the lock
          stowage.kubeadm._cluster:
            step: release_lock
