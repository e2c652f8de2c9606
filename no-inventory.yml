---
# An inventory that is empty on purpose. `make up` and the tests name it, so that ANSIBLE_INVENTORY and
# /etc/ansible/hosts cannot aim them at somebody's cluster.
all:
  vars:
    _stowage_no_inventory: true
