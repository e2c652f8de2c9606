---
galaxy_info:
  standalone: false
  description: Move a kubeadm cluster to another version
dependencies: []
