"""A snapshot as nodes and the pods that could be placed anew."""

from __future__ import annotations

import functools
import json
from collections import Counter, defaultdict
from collections.abc import Iterator

from ...module_utils._kube.cordon import mark_of
from ...module_utils._kube.holds import UNSCHEDULABLE, Holds, claim_names, is_live, is_unready
from ...module_utils._kube.objects import KubeObject, by_name, is_movable, pod_name
from ...module_utils._kube.placement import ONE, NodeUsage
from ...module_utils._kube.quantities import pod_requests
from ...module_utils._kube.selectors import Selector, matches, selects_node, tolerates
from ...module_utils._kube.snapshot import REQUIRED, Snapshot
from .._profiles.validate.schema import DEFAULT_PROFILE

_ZONE = "topology.kubernetes.io/zone"


def _own_claims(pod: KubeObject) -> list[str]:
    """With those that Kubernetes makes for its ephemeral volumes."""
    ephemeral = (volume["name"] for volume in pod["spec"].get("volumes", ()) if "ephemeral" in volume)
    return [*claim_names(pod), *(f"{pod['metadata']['name']}-{name}" for name in ephemeral)]


class Pod:
    def __init__(self, item: KubeObject, holds: Holds) -> None:
        self.item, self.name, self.uid = item, pod_name(item), item["metadata"]["uid"]
        spec = item["spec"]
        self.node: str = spec.get("nodeName", "")
        self.scheduler: str = spec.get("schedulerName") or DEFAULT_PROFILE
        self.priority: int = spec.get("priority", 0)
        self.requests = pod_requests(item) + Counter(pods=ONE)
        affinities = [spec.get("affinity", {}).get("nodeAffinity", {}).get(REQUIRED)]
        affinities += [pv["spec"].get("nodeAffinity", {}).get("required") for *_, pv in holds.claims(item) if pv]
        self._terms: list[list[Selector]] = [each.get("nodeSelectorTerms", []) for each in affinities if each]

    @functools.cached_property
    def constraints(self) -> str:
        """Equal for pods that the same nodes suit."""
        return json.dumps([self._terms, self.item["spec"].get("nodeSelector"), self.item["spec"].get("tolerations")])

    def suits(self, node: Node) -> bool:
        """By labels and taints alone. This only makes a first guess good: the scheduler has the last word."""
        return (
            matches({"matchLabels": self.item["spec"].get("nodeSelector", {})}, node.labels)
            and all(selects_node(terms, node.item) for terms in self._terms)
            and all(tolerates(self.item, taint) for taint in node.taints)
        )


class Node(NodeUsage):
    def __init__(self, item: KubeObject) -> None:
        self.mark = mark_of(item)
        #: A run was killed while it emptied the node, so it is planned afresh, as if it were open.
        self.is_resumed = bool(self.mark and self.mark["state"] == "emptying")
        if self.is_resumed:
            taints = [each for each in item["spec"].get("taints", ()) if each["key"] != UNSCHEDULABLE["key"]]
            item = {**item, "spec": {"taints": taints}}
        super().__init__(item)
        self.item, self.labels = item, item["metadata"].get("labels", {})
        self.zone = self.labels.get(_ZONE, "")
        self.taints = [each for each in item["spec"].get("taints", ()) if each["effect"] != "PreferNoSchedule"]
        self.is_closed |= is_unready(item)
        #: Its pods but for DaemonSet and static ones, and those.
        self.pods: list[Pod] = []
        self.fixed: list[Pod] = []
        #: The names of those that would be in `pods`, but are being deleted.
        self.stopping: list[str] = []


class Cluster:
    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot, self.holds = snapshot, Holds(snapshot)
        self.nodes = {node.name: node for node in sorted(map(Node, snapshot["Node"]), key=lambda node: node.name)}
        #: The pods that have no node, or one that the snapshot lacks.
        self.homeless: list[Pod] = []
        for pod in sorted((Pod(item, self.holds) for item in snapshot["Pod"] if is_live(item)), key=lambda p: p.name):
            node, can_move = self.nodes.get(pod.node), is_movable(pod.item)
            if node:
                (node.pods if can_move else node.fixed).append(pod)
                (node.movable if can_move else node.pinned).update(pod.requests)
            elif can_move and not pod.item["spec"].get("schedulingGates"):
                self.homeless.append(pod)
        for item in filter(is_movable, snapshot["Pod"]):
            is_finished = item["status"].get("phase") in ("Succeeded", "Failed")
            if not (is_live(item) or is_finished) and (node := self.nodes.get(item["spec"].get("nodeName", ""))):
                node.stopping.append(pod_name(item))
        self.workers = [node for node in self.nodes.values() if not node.is_control_plane]
        #: Those that have a node.
        self.pods = [pod for node in self.nodes.values() for pod in node.pods]

    def idle_volumes(self) -> Iterator[tuple[str, list[Node]]]:
        """Claims that no movable pod uses, with the open workers that reach them: one for each node affinity."""
        used = {(pod.item["metadata"]["namespace"], name) for pod in self.pods for name in _own_claims(pod.item)}
        volumes, seen = by_name(self.snapshot.get("PersistentVolume", ())), set[str]()
        by_value = defaultdict(list)
        for node in (node for node in self.workers if not node.is_closed):
            for value in {node.name, *node.labels.values()}:
                by_value[value].append(node)
        for claim in self.snapshot.get("PersistentVolumeClaim", ()):
            volume, metadata = volumes.get(claim["spec"].get("volumeName", "")), claim["metadata"]
            if not volume or (metadata["namespace"], metadata["name"]) in used:
                continue
            terms = volume["spec"].get("nodeAffinity", {}).get("required", {}).get("nodeSelectorTerms", [])
            if str(terms) not in seen:
                seen.add(str(terms))
                rules = (rule for term in terms for part in term.values() for rule in part)
                named = {node: None for rule in rules for value in rule.get("values", ()) for node in by_value[value]}
                if reaching := [node for node in named if selects_node(terms, node.item)]:
                    yield f"{metadata['namespace']}/{metadata['name']}", reaching

    @property
    def pools(self) -> list[list[Node]]:
        """The workers, by their taints."""
        found: dict[object, list[Node]] = {}
        for node in self.workers:
            found.setdefault(node.pool, []).append(node)
        return list(found.values())
