---
galaxy_info:
  standalone: false
  description: List Services with URLs that work from the controller
dependencies: []
