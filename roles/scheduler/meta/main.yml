---
galaxy_info:
  standalone: false
  description: Roll scheduler profiles onto a kubeadm cluster
dependencies: []
