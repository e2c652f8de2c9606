"""One trial: place a mix of apps, replace a third of them, and count the outcome each time."""

from __future__ import annotations

import itertools
import math
import random
import time
from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import TypedDict

from .arrivals import App, Deployments, Pods
from .cluster import NODE_CPU, NODE_MEMORY, Cluster
from .control_plane import ControlPlane

# Millicores and MiB.
POD_SIZES = ((250, 512), (500, 1024), (500, 2048), (1000, 2048), (1000, 4096), (2000, 8192))


class Outcome(TypedDict):
    apps: int
    lower_bound: int
    nodes_used: int
    apps_on_one_node: int
    apps_in_one_zone: int
    pods_placed: int
    seconds: float
    cpu_seconds: float


def lower_bound(apps: Collection[App]) -> int:
    cpu, memory = sum(app.replicas * app.cpu for app in apps), sum(app.replicas * app.memory for app in apps)
    return math.ceil(max(cpu / NODE_CPU, memory / NODE_MEMORY))


class Trial:
    """ZONES gives each node's zone."""

    def __init__(
        self, plane: ControlPlane, arrival: Deployments | Pods, scheduler: str, seed: int, zones: Mapping[str, str] = {}
    ) -> None:
        self._plane, self._cluster, self._arrival = plane, Cluster(plane.api), arrival
        self._scheduler, self._zones = scheduler, zones
        self._random = random.Random(seed)
        self._names = (f"app-{number}" for number in itertools.count())
        self._apps: dict[str, App] = {}

    def add(self, count: int) -> Outcome:
        new = {
            next(self._names): App(self._random.randint(2, 12), *self._random.choice(POD_SIZES)) for _ in range(count)
        }
        self._apps |= new
        total = sum(app.replicas for app in self._apps.values())
        started, cpu_before = self._submit(new)
        pods = self._cluster.bound(total)
        seconds, cpu_seconds = time.monotonic() - started, self._plane.scheduler.cpu_seconds() - cpu_before
        homes = defaultdict(set)
        for pod in pods:
            homes[pod["metadata"]["labels"]["app"]].add(pod["spec"]["nodeName"])
        return Outcome(
            apps=len(self._apps),
            lower_bound=lower_bound(self._apps.values()),
            nodes_used=len(set().union(*homes.values())),
            apps_on_one_node=sum(len(nodes) == 1 for nodes in homes.values()),
            apps_in_one_zone=sum(len({self._zones.get(node) for node in nodes}) == 1 for nodes in homes.values()),
            pods_placed=sum(app.replicas for app in new.values()),
            seconds=seconds,
            cpu_seconds=cpu_seconds,
        )

    def replace_a_third(self) -> Outcome:
        leaving = self._random.sample(list(self._apps), round(len(self._apps) / 3))
        self._arrival.remove(leaving)
        self._apps = {name: app for name, app in self._apps.items() if name not in leaving}
        return self.add(len(leaving))

    def close(self) -> None:
        self._arrival.remove(self._apps)

    def _submit(self, apps: Mapping[str, App]) -> tuple[float, float]:
        """Return the wall clock and the scheduler's CPU clock at the moment when it can start on the pods."""
        scheduler = self._plane.scheduler
        if isinstance(self._arrival, Deployments):
            # No backlog here: on waking, the scheduler could see a pod before the ReplicaSet that makes it spread.
            clocks = time.monotonic(), scheduler.cpu_seconds()
            self._arrival.create(apps, self._scheduler)
            return clocks
        self._arrival.prepare(apps)
        with scheduler.paused():
            self._arrival.create(apps, self._scheduler)
            return time.monotonic(), scheduler.cpu_seconds()
