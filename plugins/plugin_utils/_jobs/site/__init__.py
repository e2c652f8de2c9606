"""site.yml: creating container nodes, and making hosts a kubeadm cluster."""
