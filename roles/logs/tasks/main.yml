---
- name: Begin the role
  stowage.kubeadm._run:
    step: begin
    role: logs
  run_once: true

- name: Gather the logs
  become: true
  any_errors_fatal: true
  block:
    - name: Choose the folder
      stowage.kubeadm._logs:
        step: choose_folder
      run_once: true

    - name: Read each node's logs
      stowage.kubeadm._logs:
        step: gather

    - name: Say what was gathered
      stowage.kubeadm._logs:
        step: show_folder
      run_once: true
