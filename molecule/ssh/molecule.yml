---
# Bare Debian hosts, reached only over SSH, built from a local mirror of the upstream source.
ansible:
  executor:
    args:
      ansible_playbook:
        - --inventory=${MOLECULE_EPHEMERAL_DIRECTORY}/home/inventory.yml
  playbooks:
    create: ../shared/create_lab.yml
    destroy: ../shared/destroy_lab.yml
scenario:
  name: ssh
  test_sequence: [destroy, create, converge, idempotence, verify, destroy]
