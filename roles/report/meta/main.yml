---
galaxy_info:
  standalone: false
  description: End a run with its summary and report
dependencies: []
