"""validate.yml: checking a scheduler file, with no cluster."""
