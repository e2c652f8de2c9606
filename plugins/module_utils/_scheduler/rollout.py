"""The parts of a rollout that concern the whole cluster. Any control-plane node can do them."""

from __future__ import annotations

import socket
import time
from typing import Any

from .._base.gate import reads, writes
from .._kube import lock as _lock
from .._kube import placement as _placement
from .._kube import record as _record
from .._kube import workloads as _workloads
from .._kube.api import Api, is_ready
from . import election as _election
from . import probe as _probe
from . import process as scheduler


@reads
def rehearse(removed: list[str], namespace: str, old: str, new: str) -> dict[str, dict[str, Any]]:
    """Try the last steps as dry runs, so that a refusal comes before any change. Return the users of REMOVED."""
    api = Api(dry_run=True)
    _probe.create(api, namespace, "default-scheduler", "dry-run")
    if old != new:
        _record.swap_cluster_configuration(api, old, new)
    return _workloads.naming(api, removed)


@writes
def prove(me: dict[str, Any], namespace: str, profiles: list[str], timeout: float, lease: list[str]) -> dict[str, Any]:
    """The probes' `answers`, and the `holder` of the lease, who must have given them."""
    api = Api()
    with _lock.renewed(me):
        answers = _probe.prove(api, namespace, profiles, me["id"], timeout)
        return {"answers": answers, "holder": _election.Lease(*lease).holder(api)}


@writes
def persist(me: dict[str, Any], record: dict[str, Any], old: str, new: str) -> str | None:
    """Record the proof, then change kubeadm-config. Return its text instead if somebody else has changed it.

    In this order, kubeadm-config never names a file that a node's guard might yet remove.
    """
    api = Api()
    _lock.confirm(api, me)
    if old != new:
        _record.save(api, {**record, "persisted": False})
        theirs = _record.swap_cluster_configuration(api, old, new)
        if theirs is not None:
            return theirs
    _record.save(api, record)
    return None


@writes
def retract(me: dict[str, Any], record: dict[str, Any] | None, old: str, new: str) -> str | None:
    """Take back whatever PERSIST did. Return kubeadm-config's text instead if somebody else has changed it."""
    api = Api(patience=5)
    if _record.proof(api) == me["id"]:
        theirs = _record.swap_cluster_configuration(api, new, old) if old != new else None
        if theirs is not None:
            return theirs
        _record.save(api, record)
    return None


@reads
def leader_log(lease: list[str]) -> dict[str, str]:
    """Who holds the lease, and what this node's scheduler has logged lately, if it leads or nobody does."""
    holder = _election.Lease(*lease).holder(Api(patience=3))
    is_another = holder and holder.rpartition("_")[0] != socket.gethostname()
    return {"holder": holder, "log": "" if is_another else scheduler.last_words(scheduler.logs(time.time() - 600))}


@reads
def audit(placement: bool) -> dict[str, Any]:
    api = Api()
    found: dict[str, Any] = {
        **_workloads.waiting(api),
        "not_ready": [node["metadata"]["name"] for node in api.items("/api/v1/nodes") if not is_ready(node)],
    }
    if placement:
        pods = api.items("/api/v1/pods", fieldSelector=f"spec.nodeName!=,{_workloads.UNFINISHED}")
        found["placement"] = _placement.summarize(api.items("/api/v1/nodes"), pods)
    return found
