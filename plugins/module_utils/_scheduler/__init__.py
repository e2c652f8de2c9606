"""Surveying, changing and proving the scheduler of a control-plane node."""
