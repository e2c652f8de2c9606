"""status.yml: the read-only audit."""
