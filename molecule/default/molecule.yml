---
# The cluster that `make up` gives: one control-plane node and three workers.
scenario:
  name: default
