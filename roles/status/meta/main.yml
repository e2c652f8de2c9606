---
galaxy_info:
  standalone: false
  description: Audit a kubeadm cluster's scheduler
dependencies: []
