"""How full each node is, how few nodes would do, and which workloads depend on one node."""

from __future__ import annotations

import itertools
from collections import Counter, defaultdict
from typing import Iterable, Sequence, TypedDict

from .objects import CONTROL_PLANE_LABEL, KubeObject, controller, is_movable
from .quantities import amounts, pod_requests

_CONTROL_PLANE_TAINTS = {CONTROL_PLANE_LABEL, "node-role.kubernetes.io/master"}
# These say what state a node is in, not whom it is for.
_PASSING_TAINTS = ("node.kubernetes.io/", "node.cloudprovider.kubernetes.io/", "ToBeDeletedByClusterAutoscaler")
ONE = 1000  # Amounts are in thousandths.


class Usage(TypedDict):
    requested: int
    allocatable: int


class NodeLoad(TypedDict):
    name: str
    cpu_millicores: Usage
    memory_bytes: Usage
    pods: int
    in_use: bool
    control_plane_only: bool
    tainted: bool
    unschedulable: bool


class SingleNodeWorkload(TypedDict):
    namespace: str
    kind: str
    name: str
    replicas: int
    node: str


class Placement(TypedDict):
    nodes: list[NodeLoad]
    workload_nodes: int
    nodes_in_use: int
    fewest_nodes: int
    pending_pods: int
    single_node_workloads: list[SingleNodeWorkload]


class NodeUsage:
    """What a node offers, and what its pods request, in thousandths."""

    def __init__(self, node: KubeObject) -> None:
        spec = node.get("spec") or {}
        taints = [taint for taint in spec.get("taints") or () if taint["effect"] != "PreferNoSchedule"]
        lasting = [taint for taint in taints if not taint["key"].startswith(_PASSING_TAINTS)]
        self.name: str = node["metadata"]["name"]
        self.pool = frozenset((taint["key"], taint.get("value") or "") for taint in lasting)
        self.is_control_plane = any(key in _CONTROL_PLANE_TAINTS for key, _ in self.pool)
        self.is_closed = bool(spec.get("unschedulable")) or len(lasting) < len(taints)
        self.allocatable = amounts((node.get("status") or {}).get("allocatable"))
        self.pinned: Counter[str] = Counter()  # by DaemonSet and static pods, which come and go with the node
        self.movable: Counter[str] = Counter()

    @property
    def in_use(self) -> bool:
        return bool(self.movable)

    def summary(self) -> NodeLoad:
        requested = self.pinned + self.movable
        return {
            "name": self.name,
            "cpu_millicores": {"requested": requested["cpu"], "allocatable": self.allocatable["cpu"]},
            "memory_bytes": {
                "requested": requested["memory"] // ONE,
                "allocatable": self.allocatable["memory"] // ONE,
            },
            "pods": requested["pods"] // ONE,
            "in_use": self.in_use,
            "control_plane_only": self.is_control_plane,
            "tainted": bool(self.pool),
            "unschedulable": self.is_closed,
        }


def summarize(nodes: Iterable[KubeObject], pods: Iterable[KubeObject]) -> Placement:
    """Read API objects once, the nodes first, and keep no pod.

    A node is in use when it has a pod other than DaemonSet and static pods. Tainted control-plane nodes, and the pods
    on them, are in none of the counts of nodes.
    """
    by_name = {node.name: node for node in map(NodeUsage, nodes)}
    replicas: Counter[tuple[str, str, str]] = Counter()
    only_node: dict[tuple[str, str, str], str | None] = {}
    pending = 0
    for pod in pods:
        if (pod.get("status") or {}).get("phase") in ("Succeeded", "Failed"):
            continue
        metadata, node_name = pod["metadata"], pod["spec"].get("nodeName")
        if not node_name:
            pending += 1
        if node_name not in by_name:
            continue
        node, (kind, name) = by_name[node_name], controller(pod)
        movable = is_movable(pod)
        load = node.movable if movable else node.pinned
        load.update(pod_requests(pod), pods=ONE)
        if kind not in ("", "Job") and movable and not metadata.get("deletionTimestamp"):
            workload = (metadata.get("namespace", "default"), kind, name)
            replicas[workload] += 1
            if only_node.setdefault(workload, node.name) != node.name:
                only_node[workload] = None

    workers = [node for node in by_name.values() if not node.is_control_plane]
    pools = defaultdict(list)
    for node in workers:
        pools[node.pool].append(node)
    return {
        "nodes": [by_name[name].summary() for name in sorted(by_name)],
        "workload_nodes": len(workers),
        "nodes_in_use": sum(node.in_use for node in workers),
        "fewest_nodes": sum(map(fewest, pools.values())),
        "pending_pods": pending,
        "single_node_workloads": [
            {"namespace": namespace, "kind": kind, "name": name, "replicas": count, "node": home}
            for (namespace, kind, name), count, home in sorted(
                (workload, replicas[workload], home) for workload, home in only_node.items() if home
            )
            if count > 1
        ],
    }


def fewest(pool: Sequence[NodeUsage]) -> int:
    """A lower bound for nodes with the same taints: it takes the roomiest first, and lets a pod split between nodes."""
    demand: Counter[str] = Counter()
    for node in pool:
        demand.update(node.movable)
    if not demand:
        return 0
    rooms = [node.allocatable - node.pinned for node in pool if node.in_use or not node.is_closed]
    measures = [{name: 1} for name in demand if any(room[name] for room in rooms)]
    # Blends of the two notice when the nodes with the most CPU are not those with the most memory.
    measures += [{"cpu": share * demand["memory"], "memory": (10 - share) * demand["cpu"]} for share in range(1, 10)]

    def needed(weights: dict[str, int]) -> int:
        def size(resources: Counter[str]) -> int:
            return sum(weight * resources[name] for name, weight in weights.items())

        wanted, totals = size(demand), itertools.accumulate(sorted(map(size, rooms), reverse=True))
        return 1 + sum(total < wanted for total in totals)

    return min(max(map(needed, measures)), sum(node.in_use for node in pool))
