---
galaxy_info:
  standalone: false
  description: Take a node out of a cluster
dependencies: []
