---
- name: Change one node at a time
  stowage.kubeadm._scheduler:
    step: apply
  when: inventory_hostname == __scheduler_host
