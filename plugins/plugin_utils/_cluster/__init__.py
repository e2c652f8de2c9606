"""What surveys say about a cluster, for any job. Nothing here calls Ansible, Docker or a node."""
