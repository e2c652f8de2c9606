"""A rehearsal with no scheduler: a pod goes to the emptiest open node that has room and suits it."""

import contextlib

from ansible_collections.stowage.kubeadm.plugins.plugin_utils._placement.rehearsal import Verdict


class FakeRehearsal(contextlib.nullcontext):
    def __init__(self, cluster, schedulers=None):
        super().__init__(self)
        self._cluster = cluster

    def arrange(self, placed, cordoned=()):
        self._placed, self._cordoned = dict(placed), set(cordoned)

    def move(self, pod):
        del self._placed[pod]
        room = {node: node.allocatable - node.pinned for node in self._cluster.nodes.values()}
        for other, name in self._placed.items():
            room[self._cluster.nodes[name]].subtract(other.requests)
        for node in sorted(room, key=lambda node: -room[node]["cpu"]):
            if (
                not node.is_closed
                and node.name not in self._cordoned
                and pod.suits(node)
                and pod.requests <= room[node]
            ):
                self._placed[pod] = node.name
                return Verdict(node.name, "")
        return Verdict("", "no room")
