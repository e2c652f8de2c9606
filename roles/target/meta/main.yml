---
galaxy_info:
  standalone: false
  description: Find the cluster to act on
dependencies: []
