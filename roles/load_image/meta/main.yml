---
galaxy_info:
  standalone: false
  description: Copy an image to the nodes
dependencies: []
