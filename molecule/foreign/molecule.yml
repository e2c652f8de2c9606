---
# A cluster that plain kubeadm built and somebody edited by hand: upgraded, and then restored from the backup.
ansible:
  executor:
    args:
      ansible_playbook:
        - --inventory=${MOLECULE_EPHEMERAL_DIRECTORY}/home/inventory.yml
  playbooks:
    create: ../shared/create_lab.yml
    destroy: ../shared/destroy_lab.yml
scenario:
  name: foreign
  test_sequence: [destroy, create, converge, verify, destroy]
