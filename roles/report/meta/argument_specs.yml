---
argument_specs:
  main:
    short_description: End a run with its summary and report
    description: >-
      Prints the summary of what the other roles did, hands the report to set_stats and writes it to a file. It
      fails if
      one of them failed.
    author: The Stowage maintainers
    examples: |
      - name: Audit the scheduler, and report on failure too
        hosts: kube_control_plane
        gather_facts: false
        tasks:
          - name: Audit
            block:
              - name: Run the role
                ansible.builtin.import_role:
                  name: stowage.kubeadm.status
            always:
              - name: Report
                ansible.builtin.import_role:
                  name: stowage.kubeadm.report
    options:
      stowage_report_file:
        description: A file on the controller to which the result is written as JSON, on failure too.
        type: path
