"""Which nodes of a pool to free, as far as requests, labels and taints can tell. The rehearsal checks the rest."""

from __future__ import annotations

import bisect
import functools
import math
import operator
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence

from .cluster import Node, Pod

Vector = tuple[int, ...]


def _fits(need: Vector, room: Vector) -> bool:
    return all(map(operator.le, need, room))


def _total(vectors: Iterable[Vector]) -> Vector:
    return tuple(map(sum, zip(*vectors, strict=True)))


class _Bins:
    """Nodes in the order in which they are filled, each with the room that it has left."""

    def __init__(self, pool: Pool, nodes: Sequence[Node], is_choosy: bool = True) -> None:
        self._pool, self._nodes, self._is_choosy = pool, nodes, is_choosy
        self._room: list[Vector | None] = [pool.room[node] for node in nodes]
        self._index = {node: index for index, node in enumerate(nodes)}
        self._guests: dict[int, list[Pod]] = {}
        #: For pods of one size and constraints, the first node that may still take one.
        self._start: dict[tuple[Vector, str], int] = {}

    def take(self, pods: Iterable[Pod]) -> bool:
        """Put each on the first node that has room, the largest first. If one fits nowhere, nothing changes."""
        pool, room, start = self._pool, self._room, dict[tuple[Vector, str], int]()
        taken: list[tuple[int, Vector, Pod]] = []
        for pod in sorted(pods, key=pool.weight.__getitem__, reverse=True):
            need, suitable = pool.need[pod], pool.suitable(pod) if self._is_choosy else None
            shape = need, pod.constraints if self._is_choosy else ""
            for index in range(start.get(shape) or self._start.get(shape, 0), len(room)):
                left = room[index]
                if left and _fits(need, left) and (suitable is None or self._nodes[index] in suitable):
                    taken.append((index, left, pod))
                    room[index], start[shape] = tuple(map(operator.sub, left, need)), index
                    break
            else:
                for index, before, _ in reversed(taken):
                    room[index] = before
                return False
        self._start |= start
        for index, _, pod in taken:
            self._guests.setdefault(index, []).append(pod)
        return True

    def free(self, node: Node) -> bool:
        index = self._index[node]
        before, self._room[index] = self._room[index], None
        if not self.take([*node.pods, *self._guests.get(index, ())]):
            self._room[index] = before
        return self._room[index] is None


class _Corner:
    """Some of a pool's nodes, which are the only ones that some pods suit. Its headroom is counted in sums."""

    def __init__(self, pool: Pool, nodes: frozenset[Node]) -> None:
        kinds = {pod.constraints: pod for node in nodes for pod in node.pods}
        confined = {kind for kind, pod in kinds.items() if pool.suitable(pod) <= nodes}
        needs = {node: [pool.need[pod] for pod in node.pods if pod.constraints in confined] for node in nodes}
        self._need = _total(need for each in needs.values() for need in each)
        self._room = {node: _total([pool.room[node], *needs[node]]) for node in nodes}

    def keeps_headroom(self, gone: Collection[Node], node: Node, spare: int) -> bool:
        if not spare:
            return True
        rooms = [room for other, room in self._room.items() if other is not node and other not in gone]
        return all(need <= sum(sorted(room[at] for room in rooms)[:-spare]) for at, need in enumerate(self._need))


class Pool:
    """Workers with the same taints. Pods are planned to stay among them."""

    def __init__(self, nodes: Sequence[Node]) -> None:
        self.nodes = [node for node in nodes if not node.is_closed]
        #: Pods on a node that is cordoned or down may need room soon, so the headroom covers them.
        self._stranded = [pod for node in nodes if node.is_closed for pod in node.pods]
        pods = [pod for node in nodes for pod in node.pods]
        demand, supply = Counter[str](), Counter[str]()
        for node in nodes:
            demand.update(node.movable)
            supply.update(node.allocatable)
        self._resources = names = sorted({"pods", *(name for name in demand if demand[name] and supply[name])})
        self._scarcity = {name: demand[name] / (supply[name] or 1) for name in names}
        self.need = {pod: tuple(pod.requests[name] for name in names) for pod in pods}
        self.room = {
            node: tuple(max(0, node.allocatable[name] - node.pinned[name] - node.movable[name]) for name in names)
            for node in nodes
        }
        #: A pod's size in one number, in which a scarce resource counts for more.
        self.weight = {pod: self._blend(pod.requests, supply) for pod in pods}
        self._size = {node: self._blend(node.allocatable, supply) for node in nodes}
        self._largest = [max(node.allocatable[name] for node in nodes) for name in names]
        self._suitable: dict[str, set[Node]] = {}

    def _blend(self, amounts: Counter[str], supply: Counter[str]) -> float:
        return sum(amounts[name] / (supply[name] or 1) * share**2 for name, share in self._scarcity.items())

    def share(self, pod: Pod) -> float:
        """The most that it takes of any resource of the largest node. A gap of that size is the first to close."""
        return max(need / (most or 1) for need, most in zip(self.need[pod], self._largest, strict=True))

    def suitable(self, pod: Pod) -> set[Node]:
        if pod.constraints not in self._suitable:
            self._suitable[pod.constraints] = set(filter(pod.suits, self.nodes))
        return self._suitable[pod.constraints]

    @functools.cached_property
    def _corners(self) -> dict[Node, list[_Corner]]:
        parts = {
            frozenset(self.suitable(pod)) for pod in {p.constraints: p for n in self.nodes for p in n.pods}.values()
        }
        found: dict[Node, list[_Corner]] = {node: [] for node in self.nodes}
        for part in parts - {frozenset(self.nodes)}:
            corner = _Corner(self, part)
            for node in part:
                found[node].append(corner)
        return found

    def choose(self, candidates: Collection[Node], limit: int | None, spare: int) -> list[Node]:
        """As many as can go, with the fewest evictions. Those at the end are the first to be given up."""

        def attempt(size: Callable[[Node], float]) -> list[Node]:
            def rank(node: Node) -> tuple[bool, int, int, float]:
                # Nodes of one type differ a little in memory, which must not outweigh their number of pods.
                grade = round(8 * math.log2(size(node))) if size(node) > 0 else -(2**31)
                return not node.is_resumed, grade, len(node.pods), sum(self.weight[pod] for pod in node.pods)

            order = sorted(candidates, key=rank)
            bins = _Bins(self, [*(node for node in self.nodes if node not in candidates), *reversed(order)])
            gone: dict[Node, None] = {}
            for node in order:
                if all(each.keeps_headroom(gone, node, spare) for each in self._corners[node]) and bins.free(node):
                    gone[node] = None
            freed = [*gone][:limit]
            if self.has_headroom(freed, spare):
                return freed
            failing = bisect.bisect_left(range(len(freed)), True, key=lambda n: not self.has_headroom(freed[:n], spare))
            return freed[: max(0, failing - 1)]

        scarcest = max(self._resources, key=self._scarcity.__getitem__)
        sizes: list[Callable[[Node], float]] = [
            lambda _: 1,
            lambda node: node.allocatable[scarcest],
            self._size.__getitem__,
        ]
        return max(map(attempt, sizes), key=lambda freed: (len(freed), -sum(len(node.pods) for node in freed)))

    def could_follow(self, freed: Sequence[Node], candidates: Collection[Node]) -> list[Node]:
        """Those that could go too, if no headroom were kept."""
        gone, order = set(freed), sorted(candidates, key=lambda node: len(node.pods))
        bins = _Bins(self, [*(n for n in self.nodes if n not in gone and n not in order), *reversed(order)])
        return [node for node in order if bins.free(node)] if bins.take(p for n in freed for p in n.pods) else []

    def has_headroom(self, freed: Collection[Node], spare: int, more: Iterable[Pod] = ()) -> bool:
        """Whether the nodes that stay hold every request after losing SPARE of the largest, by any resource."""
        if not spare:
            return True
        gone = set(freed)
        staying = [node for node in self.nodes if node not in gone]
        if len(staying) < spare:
            return False
        more = list(more)
        for pod in more:
            self.need[pod] = tuple(pod.requests[name] for name in self._resources)
            self.weight.setdefault(pod, 0)
        moving = [*self._stranded, *more, *(pod for node in freed for pod in node.pods)]
        losses = {
            frozenset(sorted(staying, key=lambda node: (node.allocatable[name], node.movable[name]))[-spare:])
            for name in self._resources
        }
        return all(
            _Bins(self, [node for node in staying if node not in lost], is_choosy=False).take(
                [*moving, *(pod for node in staying if node in lost for pod in node.pods)]
            )
            for lost in losses
        )
