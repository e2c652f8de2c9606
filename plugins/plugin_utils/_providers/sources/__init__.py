"""Where Kubernetes' programs and images come from. Both sources give files in the cache, by their path on a node."""
