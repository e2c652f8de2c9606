"""What the steps of a removal share."""

from __future__ import annotations

from ..._run.state import Surveys, Value
from .._shared.control_plane import ControlPlane
from .plan import Plan, Survey


class Removal(ControlPlane):
    surveys = Surveys[Survey]()
    plan = Value[Plan]()
    operator = Value("")
    #: The id of the node's container. Another may have its name by the time that it is removed.
    container = Value[str | None](None)
