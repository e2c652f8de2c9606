"""What the steps of a rollout share."""

from __future__ import annotations

from ..._run.state import Items, Value
from .._shared.control_plane import ControlPlane
from .plan import Plan


class Rollout(ControlPlane):
    plan = Value[Plan]()
    #: The profiles that this run names, adds or changes, and what their presets' users should know.
    named = Value[list[str]]([])
    caveats = Value[list[str]]([])
    #: The hosts on which a change was begun, in order.
    touched = Items[str]()
    #: None until probes are sent, and False until they have been answered.
    is_answered = Value[bool | None](None)
    #: The old and the new text of kubeadm-config, from when it may hold either.
    persisting = Value[tuple[str, str] | None](None)
    is_proved = Value(False)
    # Where a rollback has left each host:
    undone = Items[str]()
    unconfirmed = Items[str]()
    in_conflict = Items[str]()
