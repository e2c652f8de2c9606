"""consolidate.yml: emptying the nodes that a cluster can do without."""
