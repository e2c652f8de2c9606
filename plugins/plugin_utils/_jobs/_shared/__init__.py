"""Parts of steps that several jobs have."""
