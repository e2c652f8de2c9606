"""Upgrading, removing and resetting nodes."""
