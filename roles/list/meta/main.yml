---
galaxy_info:
  standalone: false
  description: List the local container clusters
dependencies: []
