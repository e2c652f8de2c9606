"""The ways in which apps reach the scheduler. The order of their pods changes where they land."""

from __future__ import annotations

from collections import deque
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from .cluster import PODS, REPLICA_SETS, Cluster, pod_spec

# The controller manager works on this many ReplicaSets at a time.
CONCURRENT_REPLICA_SETS = 5
_OWNER = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "controller": True}


class App(NamedTuple):
    replicas: int
    cpu: int
    memory: int


def pod_order(apps: Mapping[str, App], at_once: int) -> Iterator[tuple[str, int]]:
    """Each pod's app and number. Apps take turns, in batches of 1, 2, 4 and so on, as in a ReplicaSet's slow start."""
    waiting = deque(apps)
    active: deque[tuple[str, int]] = deque()
    while waiting or active:
        while waiting and len(active) < at_once:
            active.append((waiting.popleft(), 0))
        name, made = active.popleft()
        after = min(2 * made + 1, apps[name].replicas)
        yield from ((name, number) for number in range(made, after))
        if after < apps[name].replicas:
            active.append((name, after))


class Deployments:
    """The real controllers make the pods, in an order that varies from run to run."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster

    def create(self, apps: Mapping[str, App], scheduler: str) -> None:
        for name, app in apps.items():
            self._cluster.deploy(name, app.replicas, pod_spec(scheduler, app.cpu, app.memory))

    def remove(self, names: Collection[str]) -> None:
        self._cluster.remove(names)


class Pods:
    """The lab makes the pods in a fixed order, at half the cost. This needs a control plane with no controllers."""

    def __init__(self, cluster: Cluster, at_once: int) -> None:
        self._cluster, self._at_once = cluster, at_once
        self._owner_uids: dict[str, str] = {}

    def prepare(self, names: Collection[str]) -> None:
        """Let the scheduler catch up with earlier deletions, and with the ReplicaSets that tell it what to spread."""
        for name in names:
            if name not in self._owner_uids:
                self._owner_uids[name] = self._make_owner(name)
        self._cluster.settle()

    def create(self, apps: Mapping[str, App], scheduler: str) -> None:
        for name, number in pod_order(apps, self._at_once):
            owner = {**_OWNER, "name": name, "uid": self._owner_uids[name]}
            metadata = {"name": f"{name}-{number}", "labels": {"app": name}, "ownerReferences": [owner]}
            spec = pod_spec(scheduler, apps[name].cpu, apps[name].memory)
            self._cluster.api.request("POST", PODS, {"metadata": metadata, "spec": spec})

    def remove(self, names: Collection[str]) -> None:
        self._cluster.api.request("DELETE", PODS, labelSelector=f"app in ({','.join(names)})")

    def _make_owner(self, name: str) -> str:
        labels = {"app": name}
        template = {"metadata": {"labels": labels}, "spec": pod_spec("default-scheduler", 1, 1)}
        spec = {"selector": {"matchLabels": labels}, "template": template}
        made = self._cluster.api.request("POST", REPLICA_SETS, {"metadata": {"name": name}, "spec": spec})
        return made["metadata"]["uid"]
