"""scheduler.yml: a rollout of scheduler profiles, its rollback, and the restore."""
