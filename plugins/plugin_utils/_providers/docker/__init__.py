"""The container provider: it supplies hosts, and knows nothing of kubeadm."""
