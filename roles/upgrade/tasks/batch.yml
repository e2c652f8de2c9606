---
- name: Upgrade the control plane's pods
  stowage.kubeadm._upgrade:
    step: control_plane
  when: inventory_hostname in __upgrade_batch

- name: Drain
  stowage.kubeadm._upgrade:
    step: drain
    batch: "{{ __upgrade_batch }}"
  when: inventory_hostname == __upgrade_plan.operator

- name: Upgrade the kubelet
  stowage.kubeadm._upgrade:
    step: kubelet
  when: inventory_hostname in __upgrade_batch

- name: Wait for Ready and uncordon
  stowage.kubeadm._upgrade:
    step: uncordon
    batch: "{{ __upgrade_batch }}"
  when: inventory_hostname in [__upgrade_plan.operator, __upgrade_batch[0]]
