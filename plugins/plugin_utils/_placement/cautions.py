"""Where requests mislead, and what a snapshot leaves uncertain."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence

from ...module_utils._kube.holds import OWNERS, claim_names, owner_key
from ...module_utils._kube.quantities import amounts, lacks_requests
from ...module_utils._kube.snapshot import KINDS
from .._text.names import count, some
from .cluster import Cluster
from .replay import apps_of
from .trial import Move

_OVERCOMMITTED = 1.5


def no_requests(number: int, examples: Sequence[str]) -> str:
    return (
        f"{count(number, 'pod')} {'requests' if number == 1 else 'request'} no CPU and no memory: "
        f"{some(examples, number)}. Such pods count as free, whatever they use. A packing profile piles them on one "
        "node up to its limit of pods, and a new DaemonSet's pod then stays Pending there. Give them requests, or "
        "set defaults with a LimitRange."
    )


def about_requests(cluster: Cluster, freed: Collection[str]) -> Iterator[str]:
    if names := [pod.name for pod in (*cluster.pods, *cluster.homeless) if lacks_requests(pod.item)]:
        yield no_requests(len(names), names)
    pods = (pod for node in cluster.workers for pod in node.pods)
    containers = (container for pod in pods for container in pod.item["spec"]["containers"])
    limits = sum(amounts(container.get("resources", {}).get("limits"))["memory"] for container in containers)
    room = sum(node.allocatable["memory"] for node in cluster.workers if not node.is_closed and node.name not in freed)
    if freed and room and limits > _OVERCOMMITTED * room:
        yield (
            f"The pods' memory limits add up to {limits / room:.1f} times the memory of the nodes that stay. If pods "
            "use much more than they request, the kubelet will evict some. Compare requests with real use first."
        )
    if waiting := [pod.name for pod in cluster.homeless if not pod.node]:
        yield f"No room is kept for the {count(len(waiting), 'pod')} with no node today: {some(waiting)}."


def about_moves(cluster: Cluster, moves: Sequence[Move]) -> Iterator[str]:
    targets = {move.pod: move.target for move in moves}
    before = apps_of(cluster, {pod: pod.node for pod in cluster.pods})
    after = apps_of(cluster, {pod: targets.get(pod.name, pod.node) for pod in cluster.pods})
    if names := [f"{app[0]}/{app[2]}" for app, nodes in after.items() if len({*nodes}) == 1 < len({*before[app]})]:
        yield (
            f"The consolidation would put all the replicas of {count(len(names), 'app')} on one node: {some(names)}. "
            "Required anti-affinity or a spread constraint keeps replicas apart."
        )


def about_a_file(cluster: Cluster) -> Iterator[str]:
    """A file cannot tell a kind that was left out from one of which the cluster has none."""
    items = [pod.item for pod in cluster.pods]
    owners, has_claims = {owner_key(item)[0] for item in items}, any(map(claim_names, items))
    uncertain = {
        "PodDisruptionBudget": "a budget may hold nodes that are shown as free",
        "Service": "the default spreading may differ",
        **dict.fromkeys(owners & {*OWNERS}, "owners and their replicas were inferred from the pods"),
    }
    if has_claims:
        uncertain |= dict.fromkeys(("PersistentVolumeClaim", "PersistentVolume"), "pods with claims hold their nodes")
    if any("csi" in volume["spec"] for volume in cluster.snapshot.get("PersistentVolume", ())):
        uncertain["CSINode"] = "no node has a limit of volumes"
    if any("namespaceSelector" in str(item["spec"].get("affinity")) for item in items):
        uncertain["Namespace"] = "affinity that selects namespaces by label may differ"
    lacking: dict[str, list[str]] = {}
    for kind in KINDS:
        if kind in uncertain and kind not in cluster.snapshot:
            lacking.setdefault(uncertain[kind], []).append(f"{kind}s")
    for effect, kinds in lacking.items():
        yield f"The file has no {' or '.join(kinds)}. If the cluster has some, add them: without them {effect}."
    if strays := sorted({pod.node for pod in cluster.homeless if pod.node}):
        yield f"The file has pods on nodes that it lacks, and no room is kept for those pods: {some(strays)}."
