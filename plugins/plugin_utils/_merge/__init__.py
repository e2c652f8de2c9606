"""Merging what a run asks for into the files that the schedulers load. docs/merging.md has the rules."""

from __future__ import annotations

from ._agreement import differences
from ._diff import diff, redact
from ._meaning import profile_meanings, profile_names
from ._node import NodeConfig
from ._reconcile import Outcome, reconcile
from ._wish import Wish, expanded_profiles, make_wish

__all__ = [
    "NodeConfig",
    "Outcome",
    "Wish",
    "diff",
    "differences",
    "expanded_profiles",
    "make_wish",
    "profile_meanings",
    "profile_names",
    "reconcile",
    "redact",
]
