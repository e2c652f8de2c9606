"""Listing the local clusters."""
