---
galaxy_info:
  standalone: false
  description: Judge a scheduler configuration file
dependencies: []
