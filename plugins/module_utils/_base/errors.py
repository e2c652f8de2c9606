"""The one error that Stowage shows to people."""

from __future__ import annotations


class StowageError(Exception):
    """A failure whose message says where, what happened, what state things are in and what to do next."""
