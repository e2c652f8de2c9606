"""Decisions about an upgrade: whether it may go ahead, what it would lose, and in which order it goes."""
