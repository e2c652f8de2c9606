"""The parts of a rollout that concern the whole cluster. Any control-plane node can do them."""

from __future__ import annotations

import socket
import time
from typing import Any

from . import _lock, _placement, _probe, _record, _workloads
from . import _scheduler_process as scheduler
from ._api import Api


def rehearse(removed: list[str], namespace: str, old: str, new: str) -> dict[str, dict[str, Any]]:
    """Try the last steps as dry runs, so that a refusal comes before any change. Return the users of REMOVED."""
    api = Api()
    _probe.create(api, namespace, "default-scheduler", "dry-run", dry_run=True)
    if old != new:
        _record.swap_cluster_configuration(api, old, new, dry_run=True)
    return _workloads.naming(api, removed)


def prove(me: dict[str, Any], namespace: str, profiles: list[str], timeout: float) -> dict[str, str]:
    with _lock.renewed(me):
        return _probe.prove(Api(), namespace, profiles, me["id"], timeout)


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


def retract(me: dict[str, Any], record: dict[str, Any] | None, old: str, new: str) -> None:
    """Take back whatever PERSIST did."""
    api = Api(patience=5)
    if _record.proof(api) == me["id"]:
        if old != new:
            _record.swap_cluster_configuration(api, new, old)
        _record.save(api, record)


def leader_log(lease: str) -> str | None:
    """What this node's scheduler has logged lately, if it leads or nobody does."""
    holder = _workloads.live_leases(Api(patience=3)).get(lease, "")
    if holder and holder.rpartition("_")[0] != socket.gethostname():
        return None
    return scheduler.last_words(scheduler.logs(time.time() - 600))


def audit(placement: bool) -> dict[str, Any]:
    api = Api()
    found: dict[str, Any] = {"waiting": _workloads.waiting(api)}
    if placement:
        pods = api.items("/api/v1/pods", fieldSelector=f"spec.nodeName!=,{_workloads.UNFINISHED}")
        found["placement"] = _placement.summarize(api.items("/api/v1/nodes"), pods)
    return found
