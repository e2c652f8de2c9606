---
galaxy_info:
  standalone: false
  description: Preview what packing saves
dependencies: []
