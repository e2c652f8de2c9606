"""Gathering the nodes' logs."""
