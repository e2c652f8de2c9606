---
galaxy_info:
  standalone: false
  description: Validate a scheduler configuration file
dependencies: []
