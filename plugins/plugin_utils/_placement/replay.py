"""All of a cluster's pods placed anew, from empty nodes, with one profile."""

from __future__ import annotations

import random
from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import NamedTuple

from ...module_utils._kube.objects import controller
from .._profiles.validate.schema import Profile
from .cluster import Cluster, Node, Pod
from .findings import Replayed
from .rehearsal import Rehearsal


class Counts(NamedTuple):
    nodes_used: int
    pending: int
    apps_on_one_node: int
    apps_in_one_zone: int | None


def apps_of(cluster: Cluster, placed: Mapping[Pod, str]) -> dict[tuple[str, str, str], list[Node]]:
    """An app is two or more placed pods of a controller other than a Job. By namespace, kind and name, their nodes."""
    apps = defaultdict(list)
    for pod, name in placed.items():
        kind, owner = controller(pod.item)
        if name and kind not in ("", "Job"):
            apps[pod.item["metadata"]["namespace"], kind, owner].append(cluster.nodes[name])
    return {app: nodes for app, nodes in apps.items() if len(nodes) > 1}


def counts(cluster: Cluster, placed: Mapping[Pod, str]) -> Counts:
    """PLACED has "" for a pod that has no node."""
    replicated = apps_of(cluster, placed).values()
    has_zones = len({node.zone for node in cluster.workers} - {""}) > 1
    return Counts(
        len({node.name for node in cluster.workers} & set(placed.values())),
        sum(not name for name in placed.values()),
        sum(len(set(nodes)) == 1 for nodes in replicated),
        sum(len({node.zone for node in nodes}) == 1 for nodes in replicated) if has_zones else None,
    )


def replays_for(cluster: Cluster) -> int:
    """Ties and order matter most on a small cluster, where a replay also costs least."""
    return 3 if len(cluster.pods) <= 1000 else 2 if len(cluster.pods) <= 4000 else 1


class Replayer:
    def __init__(self, cluster: Cluster, rehearsal: Rehearsal, served: Collection[str]) -> None:
        """SERVED are the scheduler names that can be rehearsed."""
        self._cluster, self._rehearsal = cluster, rehearsal

        def can_move(pod: Pod) -> bool:
            node = cluster.nodes.get(pod.node)
            is_tied = cluster.holds.names_its_node(pod.item) or pod.item["spec"].get("resourceClaims")
            return pod.scheduler in served and not is_tied and not (node and node.is_control_plane)

        self.pods = list(filter(can_move, [*cluster.pods, *cluster.homeless]))
        self._staying = {pod: pod.node for pod in cluster.pods if not can_move(pod)}

    def replay(self, profile: Profile | None, seed: int) -> dict[Pod, str]:
        """With no PROFILE each pod keeps its own. Seed 0 is the order in which they were made."""
        pods = sorted(self.pods, key=lambda pod: pod.item["metadata"].get("creationTimestamp", ""))
        if seed:
            random.Random(seed).shuffle(pods)
        pods.sort(key=lambda pod: -pod.priority)
        self._rehearsal.arrange(self._staying)
        return self._staying | {pod: verdict.node for pod, verdict in self._rehearsal.place(pods, profile).items()}

    def result(self, name: str, profile: Profile | None) -> Replayed:
        found = [counts(self._cluster, self.replay(profile, seed)) for seed in range(replays_for(self._cluster))]
        used = [each.nodes_used for each in found]
        zones = [each.apps_in_one_zone for each in found if each.apps_in_one_zone is not None]
        return Replayed(
            profile=name,
            control=profile is None,
            nodes_used=max(used),
            nodes_used_range=[min(used), max(used)],
            replays=len(found),
            pending=max(each.pending for each in found),
            apps_on_one_node=max(each.apps_on_one_node for each in found),
            apps_in_one_zone=max(zones, default=None),
        )
