---
# One container node, which then grows: by count, and by a worker that is an SSH host.
scenario:
  name: mixed
  test_sequence: [destroy, converge, verify, destroy]
