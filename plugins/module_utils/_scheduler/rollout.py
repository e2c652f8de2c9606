"""The parts of a rollout that concern the whole cluster. Any control-plane node can do them."""

from __future__ import annotations

import socket
import time
from typing import TypedDict

from .._base.gate import reads, writes
from .._kube import lock, workloads
from .._kube.api import NODES, Api
from .._kube.lock import Holder
from .._kube.objects import UNFINISHED, is_ready
from .._kube.placement import Placement, summarize
from .._kube.record import RolloutRecord, proof, save_rollout, swap_cluster_configuration
from .._kube.workloads import Tally
from . import probe
from . import process as scheduler
from .election import Lease


class Probed(TypedDict):
    answers: dict[str, probe.Answer]
    #: That of the scheduler's lease, who must have given them.
    holder: str


class LeaderLog(TypedDict):
    holder: str
    log: str


class _PodAudit(TypedDict):
    waiting: dict[str, Tally]
    unschedulable: dict[str, Tally]
    #: Nodes.
    not_ready: list[str]


class PodAudit(_PodAudit, total=False):
    placement: Placement


@reads
def rehearse(own: probe.Probe, profiles: list[str], old: str, new: str) -> None:
    """Try the last steps as dry runs, so that a refusal comes before any change."""
    api = Api(dry_run=True)
    for profile in profiles:
        probe.admissible(api, own, profile, "dry-run")
    if old != new:
        swap_cluster_configuration(api, old, new)


@reads
def users(profiles: list[str]) -> dict[str, Tally]:
    return workloads.naming(Api(), profiles)


@reads
def without_requests(profiles: list[str] | None) -> Tally | None:
    """The pods that request nothing, among those that name one of the profiles, or among all."""
    return workloads.without_requests(Api(), [None] if profiles is None else profiles)


@writes
def prove(me: Holder, own: probe.Probe, profiles: list[str], timeout: float, lease: list[str]) -> Probed:
    api = Api()
    with lock.renewed(me):
        answers = probe.prove(api, own, profiles, me["id"], timeout)
        return {"answers": answers, "holder": Lease(*lease).holder(api)}


@writes
def persist(me: Holder, record: RolloutRecord, old: str, new: str) -> str | None:
    """Record the proof, then change kubeadm-config. Return its text instead if somebody else has changed it.

    In this order, kubeadm-config never names a file that a node's guard might yet remove.
    """
    api = Api()
    lock.confirm(api, me)
    if old != new:
        save_rollout(api, {**record, "persisted": False})
        theirs = swap_cluster_configuration(api, old, new)
        if theirs is not None:
            return theirs
    save_rollout(api, record)
    return None


@writes
def retract(me: Holder, record: RolloutRecord | None, old: str, new: str) -> str | None:
    """Take back whatever PERSIST did. Return kubeadm-config's text instead if somebody else has changed it."""
    api = Api(patience=5)
    if proof(api) == me["id"]:
        theirs = swap_cluster_configuration(api, new, old) if old != new else None
        if theirs is not None:
            return theirs
        save_rollout(api, record)
    return None


@reads
def leader_log(lease: list[str]) -> LeaderLog:
    """Who holds the lease, and what this node's scheduler has logged lately, if it leads or nobody does."""
    holder = Lease(*lease).holder(Api(patience=3))
    is_another = holder and holder.rpartition("_")[0] != socket.gethostname()
    return {"holder": holder, "log": "" if is_another else scheduler.last_words(scheduler.logs(time.time() - 600))}


@reads
def audit(placement: bool) -> PodAudit:
    api = Api()
    waiting, unschedulable = workloads.waiting(api)
    not_ready = [node["metadata"]["name"] for node in api.items(NODES) if not is_ready(node)]
    found: PodAudit = {"waiting": waiting, "unschedulable": unschedulable, "not_ready": not_ready}
    if placement:
        pods = api.items("/api/v1/pods", fieldSelector=f"spec.nodeName!=,{UNFINISHED}")
        found["placement"] = summarize(api.items(NODES), pods)
    return found
