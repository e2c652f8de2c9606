"""preview.yml: what packing would save, and which nodes could be freed."""
