---
galaxy_info:
  standalone: false
  description: Remove a cluster
dependencies: []
