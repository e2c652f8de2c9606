"""The `stowage` command, a thin front for the collection's playbooks. All of it is private."""
