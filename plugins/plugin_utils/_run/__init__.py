"""What every job runs on: the adapter to Ansible, and the context, state, variables, target and report."""
