"""One rehearsal of a consolidation."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ...module_utils._kube.holds import Hold
from .cluster import Cluster, Node, Pod
from .packing import Pool
from .rehearsal import Rehearsal

NO_TAKER = "No other node would take a pod"


class Move(NamedTuple):
    pod: str
    uid: str
    source: str
    #: Where it went in the last rehearsal. In the cluster it may go elsewhere.
    target: str


class Trial:
    """When a pod finds no node, a node is given up, and the rehearsal goes on."""

    def __init__(self, cluster: Cluster, pools: Mapping[Node, Pool], freed: Sequence[Node], lab: Rehearsal) -> None:
        self._nodes, self._pools, self._lab = cluster.nodes, pools, lab
        self.freed = dict.fromkeys(freed)
        self.placed = {pod: pod.node for pod in cluster.pods}
        self._used = {node: node.pinned + node.movable for node in cluster.nodes.values()}
        self.moves: list[Move] = []
        #: Those given up for a pod's own rules, and for room.
        self.held: dict[Node, list[Hold]] = {}
        self.needed: list[Node] = []

    def run(self, by_node: bool) -> bool:
        """Node by node, a stopped run leaves the least half done, but large pods may come too late. Then say False."""
        pods = [pod for node in self.freed for pod in node.pods]
        weight = {pod: self._pools[self._nodes[pod.node]].share(pod) for pod in pods}
        largest = {node.name: max(map(weight.__getitem__, node.pods), default=0.0) for node in self.freed}
        pods.sort(key=lambda p: (-largest[p.node], p.node, -weight[p]) if by_node else (-weight[p], p.node, 0))
        self._arrange()
        for pod in pods:
            source = self._nodes[pod.node]
            while source in self.freed and self.placed[pod] == pod.node:
                verdict = self._lab.move(pod)
                if verdict.node and self._nodes[verdict.node] not in self.freed:
                    self._record(pod, verdict.node)
                    continue
                if self._has_room(pod):
                    reason = f"No other node would take {pod.name}: {verdict.reason or 'it came back'}."
                    self.held[source] = [Hold(NO_TAKER, reason, "Relax the pod's rules, or give it fewer replicas.")]
                    del self.freed[source]
                elif by_node:
                    return False
                else:
                    pool = self._pools[source]
                    roomy = (n for n in reversed(self.freed) if n in pool.suitable(pod) and self._fits(pod, n))
                    self.needed.append(next(roomy, source))
                    del self.freed[self.needed[-1]]
                self._arrange()
        return True

    def _arrange(self) -> None:
        self._lab.arrange(self.placed, [node.name for node in self.freed])

    def _record(self, pod: Pod, target: str) -> None:
        self.placed[pod] = target
        self._used[self._nodes[pod.node]].subtract(pod.requests)
        self._used[self._nodes[target]].update(pod.requests)
        self.moves.append(Move(pod.name, pod.uid, pod.node, target))

    def _fits(self, pod: Pod, node: Node) -> bool:
        used: Counter[str] = self._used[node]
        return all(used[name] + amount <= node.allocatable[name] for name, amount in pod.requests.items())

    def _has_room(self, pod: Pod) -> bool:
        suitable = self._pools[self._nodes[pod.node]].suitable(pod)
        return any(node not in self.freed and self._fits(pod, node) for node in suitable)
