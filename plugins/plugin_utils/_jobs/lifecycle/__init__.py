"""The start and the end of every playbook and role: which cluster it acts on, and the report."""
