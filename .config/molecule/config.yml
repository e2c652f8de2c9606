---
# What all scenarios share. Each gets a home of its own, so the tests never touch your kubeconfig or your clusters.
prerun: false
dependency:
  enabled: false
ansible:
  executor:
    args:
      ansible_playbook:
        - --inventory=${MOLECULE_PROJECT_DIRECTORY}/no-inventory.yml
  env:
    ANSIBLE_COLLECTIONS_PATH: ${MOLECULE_PROJECT_DIRECTORY}/collections
    ANSIBLE_DISPLAY_OK_HOSTS: "false"
    ANSIBLE_DISPLAY_SKIPPED_HOSTS: "false"
    ANSIBLE_FORKS: "20"
    KUBECONFIG: ${MOLECULE_EPHEMERAL_DIRECTORY}/home/kubeconfig
    STOWAGE_OFFLINE: "1"
    STOWAGE_TEST_HOME: ${MOLECULE_EPHEMERAL_DIRECTORY}/home
    XDG_STATE_HOME: ${MOLECULE_EPHEMERAL_DIRECTORY}/home/state
  playbooks:
    destroy: ../shared/destroy.yml
verifier:
  name: testinfra
  options:
    v: true
    durations: "10"
scenario:
  test_sequence: [destroy, converge, idempotence, verify, destroy]
