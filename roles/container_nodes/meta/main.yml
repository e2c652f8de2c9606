---
galaxy_info:
  standalone: false
  description: Supply nodes as Docker containers
dependencies: []
