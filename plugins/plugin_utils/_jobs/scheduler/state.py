"""What the steps of a rollout share."""

from __future__ import annotations

from ....module_utils._scheduler.routing import Site
from ....module_utils._scheduler.survey import Past
from ..._cluster.overlap import Namespaces
from ..._cluster.proof import Proof
from ..._run.state import ByHost, Items, Value
from .._shared.control_plane import ControlPlane
from .plan import Plan


class Rollout(ControlPlane):
    pasts = ByHost[Past]()
    namespaces = Value[Namespaces]({})
    plan = Value[Plan]()
    #: By route, where its trial pod is admitted.
    sites = Value[dict[str, Site]]({})
    #: The profiles that this run names, adds or changes, and what their presets' users should know.
    named = Value[list[str]]([])
    caveats = Value[list[str]]([])
    #: The hosts on which a change was begun, in order.
    touched = Items[str]()
    #: None until probes are sent, and False until they have been answered.
    is_answered = Value[bool | None](None)
    #: The old and the new text of kubeadm-config, from when it may hold either.
    persisting = Value[tuple[str, str] | None](None)
    proof = Value[Proof]()
    #: Whether routes may have been paused, and whether they may have been made or removed.
    is_pausing = Value(False)
    is_routing = Value(False)
    #: The hosts whose API server has proved the routes, and those that an uninstall has cleared.
    routed = Items[str]()
    cleared = Items[str]()
    #: From here on nothing is rolled back.
    is_proved = Value(False)
    # Where a rollback has left each host:
    undone = Items[str]()
    unconfirmed = Items[str]()
    in_conflict = Items[str]()
