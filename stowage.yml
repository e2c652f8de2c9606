---
# The local container clusters as an inventory: ansible-inventory -i stowage.yml --graph
plugin: stowage.kubeadm.containers
