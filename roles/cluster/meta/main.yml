---
galaxy_info:
  standalone: false
  description: Make hosts a kubeadm cluster
dependencies: []
