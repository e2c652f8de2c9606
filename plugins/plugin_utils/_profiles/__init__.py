"""Scheduler profiles: presets, the validator, and the merge into the nodes' files."""
