"""load_image.yml: copying an image onto nodes."""
