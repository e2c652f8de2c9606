"""The plan that frees nodes: chosen by requests, and then rehearsed on the real scheduler until it holds."""

from __future__ import annotations

import dataclasses
import hashlib
from collections.abc import Collection, Iterator, Mapping, Sequence

from ...module_utils._kube.holds import Hold, Holds, is_unready, marks
from ...module_utils._kube.objects import is_control_plane
from .._text.data import fingerprint
from .._text.names import count
from .cluster import Cluster, Node
from .packing import Pool
from .rehearsal import Rehearsal
from .schedulers import Schedulers
from .trial import NO_TAKER, Move, Trial

# How often other nodes are tried in place of those that a rehearsal has kept.
_SECOND_CHOICES = 5
_NEEDED = Hold(
    "Needed for the load", "The other nodes that stay have no room for its pods.", "Lower the pods' requests."
)
_NOT_PLANNED = Hold(
    "Not in the earlier plan", "The plan that was approved does not free it.", "Run again without the digest."
)
_SETTLED = Hold(
    "Not in the earlier plan",
    "The last run's rehearsal kept it, and nothing has changed since.",
    "The next run after a change to pods, nodes or variables looks at it again.",
)


@dataclasses.dataclass(frozen=True)
class Options:
    spare_nodes: int = 1
    max_nodes: int | None = None
    may_move: tuple[str, ...] = ()
    approved_digest: str | None = None


@dataclasses.dataclass(frozen=True)
class Plan:
    digest: str
    #: The nodes to empty, in the order in which they become empty, and the moves in the order that was rehearsed.
    emptying: list[str]
    moves: list[Move]
    #: Those that an earlier run has freed.
    freed_before: list[str]
    #: Those that a killed run had cordoned, and that now stay.
    reopening: list[str]
    kept: dict[str, list[Hold]]

    @property
    def freed(self) -> list[str]:
        return sorted([*self.freed_before, *self.emptying])

    def without(self, held: Mapping[str, list[Hold]]) -> Plan:
        return dataclasses.replace(
            self,
            emptying=[name for name in self.emptying if name not in held],
            moves=[move for move in self.moves if move.source not in held],
            freed_before=[name for name in self.freed_before if name not in held],
            kept=dict(sorted({**self.kept, **held}.items())),
        )


def _digest(value: object) -> str:
    return f"sha256:{hashlib.sha256(fingerprint(value).encode()).hexdigest()}"


def _digest_of(freed: Collection[Node]) -> str:
    return _digest({node.name: [node.item["metadata"]["uid"], [pod.name for pod in node.pods]] for node in freed})


def _rehearsals(freed: Collection[Node]) -> int:
    """How many must pass in a row. The scheduler breaks ties at random, so one may have been luck."""
    moves = sum(len(node.pods) for node in freed)
    return 0 if not moves else 3 if moves <= 300 else 2


def is_same_digest(one: str, other: str) -> bool:
    return one.removeprefix("sha256:") == other.removeprefix("sha256:")


class Planner:
    def __init__(self, cluster: Cluster, schedulers: Schedulers, options: Options) -> None:
        self._cluster, self._schedulers, self._options = cluster, schedulers, options
        self._pools = list(map(Pool, cluster.pools))
        self._pool_of = {node: pool for pool in self._pools for node in pool.room}
        self._holds = Holds(cluster.snapshot, options.may_move)
        nodes = cluster.nodes.values()
        self._freed_before = [node for node in nodes if node.mark and not node.is_resumed and not node.pods]
        self._kept = {node: holds for node in nodes if node not in self._freed_before if (holds := [*self._of(node)])}
        for claim, reaching in cluster.idle_volumes():
            if len(reaching) == 1 or not any(node in self._kept for node in reaching):
                reason = f"One node must stay that can reach the volume of the claim {claim}."
                hold = Hold("A volume with no pod", reason, "Move its data, or delete the claim.")
                self._kept.setdefault(max(reaching, key=lambda node: len(node.pods)), []).append(hold)
        limit = options.max_nodes
        self._limit = None if limit is None else max(0, limit - len(self._freed_before))
        #: The digest of the cluster as it is, and of what is asked. No run repeats the work of one that left it so.
        self.state = _digest(
            [
                [options.spare_nodes, limit, sorted(options.may_move), schedulers.profiles],
                [
                    [node.labels, node.item["spec"], node.allocatable, node in self._kept, [p.uid for p in node.pods]]
                    for node in nodes
                    if not node.is_closed
                ],
            ]
        )

    @property
    def lacks_headroom(self) -> bool:
        """Whether a pool in which nodes have been freed has too little today."""
        pools = {self._pool_of[node] for node in self._freed_before if node in self._pool_of}
        return not all(pool.has_headroom((), self._options.spare_nodes) for pool in pools)

    def _of(self, node: Node) -> Iterator[Hold]:
        if node.is_control_plane or is_control_plane(node.item):
            yield Hold("A control-plane node", "It is a control-plane node.", "Only remove_node takes one out.")
            return
        if is_unready(node.item):
            yield Hold("Not Ready", "It is not Ready.", "Repair it, or take it out with remove_node.")
        elif node.item["spec"].get("unschedulable") and not node.mark:
            yield Hold("Cordoned by somebody else", "Somebody else has cordoned it.", "Uncordon it, or remove it.")
        elif node.mark and not node.is_resumed:
            reason = f"It was freed, but {node.pods[0].name} has come since."
            yield Hold("A pod that came back", reason, "Delete the pod.")
        elif node.is_closed:
            reason = f"It has the taints {', '.join(taint['key'] for taint in node.taints)}."
            yield Hold("Not Ready", reason, "Repair it, or take it out with remove_node.")
        yield from marks(node.item, "It")
        for name in node.stopping:
            yield Hold("A pod that is stopping", f"{name} is still stopping.", "Run again once it has gone.")
        pool = self._pool_of[node]
        for pod in node.pods:
            yield from (holds := self._holds.of(pod.item))
            if pod.scheduler not in self._schedulers.profiles:
                reason = f"{pod.name} names the scheduler {pod.scheduler}, which cannot be rehearsed."
                yield Hold("Another scheduler", reason, "Move the pod by hand.")
            elif not (holds or node.is_closed) and len(pool.nodes) > 1 and pool.suitable(pod) <= {node}:
                reason = f"{pod.name} can run on no other node with the same taints."
                yield Hold(NO_TAKER, reason, "Widen its node selector, its affinity or its volume's.")

    def plan(self, rehearsal: Rehearsal) -> Plan:
        approved = self._options.approved_digest
        ours = [node.mark for node in self._cluster.nodes.values() if node.mark]
        # An approved plan that has all its cordons is finished under the same digest, and with no other node.
        same = [mark for mark in ours if approved and is_same_digest(mark["digest"], approved)]
        begun = same[0]["digest"] if same and len(same) >= same[0].get("nodes", 0) else None
        is_settled = any(mark.get("settled") == self.state for mark in ours)
        only = {n for n in self._cluster.workers if n.is_resumed and n.mark and n.mark["digest"] == begun}
        freed, moves = self._search(rehearsal, only if begun or is_settled else None)
        if begun or is_settled:
            others = [node for node in self._choose(None) if node not in only]
            self._kept |= {node: [_NOT_PLANNED if begun else _SETTLED] for node in others}
        last = {move.source: at for at, move in enumerate(moves)}
        return Plan(
            digest=begun or _digest_of(freed),
            emptying=sorted((node.name for node in freed), key=lambda name: last.get(name, -1)),
            moves=moves,
            freed_before=[node.name for node in self._freed_before],
            reopening=[node.name for node in self._cluster.nodes.values() if node.is_resumed and node not in freed],
            kept=self._reasons(freed),
        )

    def _candidates(self, pool: Pool, only: Collection[Node] | None) -> dict[Node, None]:
        return dict.fromkeys(node for node in pool.nodes if node not in self._kept and (only is None or node in only))

    def _choose(self, only: Collection[Node] | None) -> list[Node]:
        spare, limit = self._options.spare_nodes, self._limit
        freed = [node for pool in self._pools for node in pool.choose(self._candidates(pool, only), limit, spare)]
        cheapest = set(sorted(freed, key=lambda node: (not node.is_resumed, len(node.pods)))[:limit])
        return [node for node in freed if node in cheapest]

    def _search(self, rehearsal: Rehearsal, only: Collection[Node] | None) -> tuple[list[Node], list[Move]]:
        freed, choices = self._choose(only), _SECOND_CHOICES
        by_node, clean, moves = True, 0, list[Move]()
        if approved := self._options.approved_digest:  # The run that was approved may have given up more nodes.
            shorter = (freed[: len(freed) - cut] for cut in range(min(len(freed), 50)))
            freed = next((each for each in shorter if is_same_digest(_digest_of(each), approved)), freed)
        while clean < _rehearsals(freed):
            trial = Trial(self._cluster, self._pool_of, freed, rehearsal)
            if not trial.run(by_node):
                by_node, clean = False, 0
                continue
            held = trial.held or self._spilt(trial)
            clean, moves = (0, []) if held or trial.needed else (clean + 1, trial.moves)
            self._kept |= held
            freed = [node for node in freed if node not in held and node not in trial.needed]
            if held and choices:
                freed, choices = self._choose(only), choices - 1
        return freed, moves

    def _spilt(self, trial: Trial) -> dict[Node, list[Hold]]:
        """The nodes whose pods went to another pool, and took its headroom."""
        nodes, spare = self._cluster.nodes, self._options.spare_nodes
        for pool in self._pools:
            guests = [
                p for p, node in trial.placed.items() if nodes[node] in pool.room and nodes[p.node] not in pool.room
            ]
            if guests and not pool.has_headroom([node for node in trial.freed if node in pool.room], spare, guests):
                reason = "Its pods would use up the headroom of nodes with other taints."
                return {nodes[guests[0].node]: [Hold("Kept as headroom", reason, "Lower consolidate_spare_nodes.")]}
        return {}

    def _reasons(self, freed: Sequence[Node]) -> dict[str, list[Hold]]:
        gone, spare = {*freed, *self._freed_before}, self._options.spare_nodes
        reasons = dict(self._kept)
        if self._limit is not None and len(freed) >= self._limit:
            reason = f"consolidate_max_nodes is {self._options.max_nodes}."
            others = Hold("Past the limit", reason, "Raise consolidate_max_nodes.")
        else:
            others = _NEEDED
        for pool in self._pools if spare and others is _NEEDED else ():
            leaving = [node for node in freed if node in pool.room]
            for node in pool.could_follow(leaving, [n for n in self._candidates(pool, None) if n not in gone]):
                reason = f"It is headroom, so that every request still fits after the loss of {count(spare, 'node')}."
                reasons[node] = [Hold("Kept as headroom", reason, "Lower consolidate_spare_nodes.")]
        return {name: reasons.get(node, [others]) for name, node in self._cluster.nodes.items() if node not in gone}
