"""A run on a cluster that is whole. Where nothing is to change, one call does all of a node's part."""

from __future__ import annotations

import contextlib
from typing import TypedDict

from .._base.errors import StowageError
from .._base.gate import writes
from .._kube.api import Api
from . import addons, readiness
from .kubeadm import withdraw_invitations
from .setup import Setup, prepare


class Lead(TypedDict):
    """What one control-plane node does for the cluster."""

    addons: addons.Addons
    marks: dict[str, addons.Marks]


class Kept(TypedDict):
    changed: bool
    #: Whether it has passed every check. If not, it may only need time.
    works: bool
    credentials: dict[str, str] | None


@writes
def keep(setup: Setup, check: readiness.Check | None, lead: Lead | None) -> Kept:
    """It does not wait: what is amiss may be for a node to mend whose turn is yet to come."""
    changed, works = prepare(setup), False
    if lead:
        changed |= addons.install(lead["addons"])
        withdraw_invitations(Api())
    if not changed and not (lead and any(addons.mark_changes(lead["marks"]).values())):
        with contextlib.suppress(StowageError):
            if check:
                readiness.wait_for_node(**check, seconds=0)
            works = True
    return {"changed": changed, "works": works, "credentials": readiness.admin_credentials() if lead else None}
