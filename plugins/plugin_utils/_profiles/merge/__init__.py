"""Merging what a run asks for into the files that the schedulers load. docs/merging.md has the rules."""

from __future__ import annotations

from . import take_back
from .agreement import differences
from .desired import DesiredConfig, desired_config, expanded_profiles
from .diffs import diff, redact
from .meaning import profile_meanings, profile_names
from .node import NodeConfig
from .reconciler import Outcome, reconcile

__all__ = [
    "DesiredConfig",
    "NodeConfig",
    "Outcome",
    "desired_config",
    "diff",
    "differences",
    "expanded_profiles",
    "profile_meanings",
    "profile_names",
    "reconcile",
    "redact",
    "take_back",
]
