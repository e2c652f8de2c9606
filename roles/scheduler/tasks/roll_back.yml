---
- name: Roll back one node at a time
  stowage.kubeadm._scheduler:
    step: undo
  when: inventory_hostname == __scheduler_host
