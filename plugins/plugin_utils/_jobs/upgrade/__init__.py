"""upgrade.yml: whether it may go ahead, what it would lose, and the upgrade itself."""
