---
- name: Listen on the ports that are to be tried
  stowage.kubeadm._cluster:
    step: listen

- name: Check that the hosts reach each other
  stowage.kubeadm._cluster:
    step: try_ports

- name: Compare the nodes with the inventory
  stowage.kubeadm._cluster:
    step: compare

- name: Say what would change
  stowage.kubeadm._cluster:
    step: preview
  run_once: true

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
