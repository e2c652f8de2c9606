"""What the steps of a removal share."""

from __future__ import annotations

from ..._run.state import State, Surveys, Value
from .plan import Plan, Survey


class Removal(State):
    surveys = Surveys[Survey]()
    plan = Value[Plan]()
    operator = Value("")
    #: The id of the node's container. Another may have its name by the time that it is removed.
    container = Value[str | None](None)
