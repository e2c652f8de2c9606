"""Making a host a node of a kubeadm cluster."""
