---
galaxy_info:
  standalone: false
  description: Gather the nodes' logs into a folder
dependencies: []
