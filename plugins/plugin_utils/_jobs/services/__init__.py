"""services.yml: the URLs of Services."""
