"""What the steps of a consolidation share."""

from __future__ import annotations

from ....module_utils._kube.snapshot import Snapshot
from ....module_utils._maintenance.consolidation import GivenBack
from ....module_utils._maintenance.eviction import Terms
from ..._placement.consolidation import Plan
from ..._placement.schedulers import Schedulers
from ..._placement.trial import Move
from ..._run.state import Items, Value
from .._shared.control_plane import ControlPlane


class Consolidation(ControlPlane):
    #: The control-plane host that does the work.
    operator = Value("")
    schedulers = Value[Schedulers]()
    snapshot = Value[Snapshot]()
    plan = Value[Plan | None](None)
    terms = Value[Terms | None](None)
    #: The digest on the cordons that a failure must undo. Empty until there may be some.
    cordoning = Value("")
    #: Whether a planned node was left out, because it had changed since the rehearsal.
    is_partial = Value(False)
    #: The moves that are over, those of them that were evictions, and the nodes that are empty.
    passed = Value(0)
    evicted = Items[Move]()
    emptied = Items[str]()
    given_back = Value[GivenBack | None](None)
