---
galaxy_info:
  standalone: false
  description: Empty the nodes that a cluster can do without
dependencies: []
