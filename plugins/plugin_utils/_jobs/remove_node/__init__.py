"""remove_node.yml: taking one node out of a cluster."""
