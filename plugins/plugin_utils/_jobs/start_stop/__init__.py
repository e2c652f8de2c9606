"""start.yml and stop.yml: pausing a container cluster."""
