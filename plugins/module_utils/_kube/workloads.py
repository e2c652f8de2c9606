"""Which workloads name which scheduler."""

from __future__ import annotations

import time
from typing import Iterator, Sequence, TypedDict

from .._base.deadlines import stretched
from .api import Api
from .lock import LEASES, seconds_left
from .objects import UNFINISHED, KubeObject, condition, is_movable, pod_name
from .quantities import lacks_requests
from .routes import was_routed

_SHOWN = 10
#: A busy cluster always has pods that are about to be placed.
_QUEUE_SECONDS = 2
_NOT_PLACED = ("Unschedulable", "SchedulerError")
_TEMPLATES = {
    "Deployment": "/apis/apps/v1/deployments",
    "StatefulSet": "/apis/apps/v1/statefulsets",
    "DaemonSet": "/apis/apps/v1/daemonsets",
    "ReplicaSet": "/apis/apps/v1/replicasets",
    "ReplicationController": "/api/v1/replicationcontrollers",
    "CronJob": "/apis/batch/v1/cronjobs",
    "Job": "/apis/batch/v1/jobs",
}


class Tally(TypedDict):
    count: int
    examples: list[str]


def _tally(pairs: Iterator[tuple[str, str]]) -> dict[str, Tally]:
    found: dict[str, Tally] = {}
    for profile, label in pairs:
        entry = found.setdefault(profile, {"count": 0, "examples": []})
        entry["count"] += 1
        if len(entry["examples"]) < _SHOWN:
            entry["examples"].append(label)
    return found


def _pods(api: Api, profile: str | None) -> Iterator[KubeObject]:
    """Those that name the profile, or all."""
    escaped = (profile or "").replace("\\", "\\\\").replace(",", "\\,").replace("=", "\\=")
    selector = f"spec.schedulerName={escaped},{UNFINISHED}" if profile else UNFINISHED
    pods = api.items("/api/v1/pods", fieldSelector=selector)
    return (pod for pod in pods if not pod["metadata"].get("deletionTimestamp"))


def without_requests(api: Api, profiles: Sequence[str | None]) -> Tally | None:
    pods = (pod for profile in profiles for pod in _pods(api, profile) if is_movable(pod) and lacks_requests(pod))
    return _tally(("", pod_name(pod)) for pod in pods).get("")


def _in_need(api: Api, profile: str) -> Iterator[KubeObject]:
    """A pod that a route sent to the profile needs it only while it waits. Its successor will not name it."""
    queued = set()
    for pod in _pods(api, profile):
        if not was_routed(pod):
            yield pod
        elif not pod["spec"].get("nodeName"):
            queued.add(pod["metadata"]["uid"])
    if queued:
        time.sleep(stretched(_QUEUE_SECONDS))
        yield from (p for p in _pods(api, profile) if p["metadata"]["uid"] in queued and not p["spec"].get("nodeName"))


def placed(api: Api, profiles: Sequence[str]) -> dict[str, int]:
    return {name: sum(bool(pod["spec"].get("nodeName")) for pod in _pods(api, name)) for name in profiles}


def naming(api: Api, profiles: Sequence[str]) -> dict[str, Tally]:
    """For each of those profiles that is in use: how many objects name it, and the first few."""

    def users() -> Iterator[tuple[str, str]]:
        for kind, path in _TEMPLATES.items():
            for item in api.items(path):
                # A Deployment's old ReplicaSets, and Jobs that have ended, make no more pods.
                ended = any(condition(item, end).get("status") == "True" for end in ("Complete", "Failed"))
                if ended or (kind == "ReplicaSet" and item["metadata"].get("ownerReferences")):
                    continue
                name = item["spec"].get("jobTemplate", item)["spec"]["template"]["spec"].get("schedulerName")
                if name in profiles:
                    yield name, f"{kind} {pod_name(item)}"
        for name in profiles:
            yield from ((name, f"Pod {pod_name(pod)}") for pod in _in_need(api, name))

    return _tally(users()) if profiles else {}


def waiting(api: Api) -> tuple[dict[str, Tally], dict[str, Tally]]:
    """Pods that have no node yet, and those of them for which a scheduler has found none, by the scheduler's name."""
    pods = [
        (pod["spec"]["schedulerName"], f"Pod {pod_name(pod)}", condition(pod, "PodScheduled").get("reason"))
        for pod in api.items("/api/v1/pods", fieldSelector=f"spec.nodeName=,{UNFINISHED}")
    ]
    unschedulable = _tally((name, label) for name, label, why in pods if why in _NOT_PLACED)
    return _tally((name, label) for name, label, _ in pods), unschedulable


def live_leases(api: Api) -> dict[str, str]:
    """The holder of each lease in kube-system that has not expired."""
    return {
        lease["metadata"]["name"]: lease["spec"]["holderIdentity"]
        for lease in api.items(LEASES)
        if seconds_left(api, lease)
    }
