"""What a preview finds. The summary, the report and the page are all drawn from this."""

from __future__ import annotations

import dataclasses
from typing import TypedDict

from ...module_utils._kube.holds import Hold


class Replayed(TypedDict):
    """How one profile places all the cluster's pods, starting from empty nodes. Each count is its worst replay's."""

    profile: str
    #: Whether this is what the cluster runs today.
    control: bool
    nodes_used: int
    #: The least and the most, over the replays.
    nodes_used_range: list[int]
    replays: int
    pending: int
    apps_on_one_node: int
    #: None unless the nodes are in several zones.
    apps_in_one_zone: int | None


@dataclasses.dataclass(frozen=True)
class Amounts:
    #: In cores, bytes and whole devices.
    cpu: float
    memory: int
    gpus: int
    pods: int


@dataclasses.dataclass(frozen=True)
class NodeOutlook:
    name: str
    zone: str
    #: A tainted control-plane node, which is in none of the counts of nodes.
    is_control_plane: bool
    allocatable: Amounts
    #: What its pods request today, and after the rehearsed consolidation. That includes DaemonSet and static pods.
    before: Amounts
    after: Amounts
    is_freed: bool
    #: Why it stays. A node that is not freed has at least one.
    holds: list[Hold]


@dataclasses.dataclass(frozen=True)
class Findings:
    #: A cluster or a file, in words.
    source: str
    scheduler_version: str
    #: How many nodes take workloads, how many of those have some, and the fewest that could hold the requests.
    workload_nodes: int
    nodes_in_use: int
    bound: int
    pods: int
    #: Today's counts, to set beside the replays'.
    pending: int
    apps_on_one_node: int
    apps_in_one_zone: int | None
    #: The control comes first.
    results: list[Replayed]
    nodes: list[NodeOutlook]
    #: How many pods the consolidation would move, and its headroom in nodes.
    moves: int
    spare_nodes: int
    #: Where requests mislead, and what the input leaves uncertain.
    warnings: list[str]
