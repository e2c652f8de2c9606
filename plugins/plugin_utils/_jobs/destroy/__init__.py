"""destroy.yml: removing a cluster."""
