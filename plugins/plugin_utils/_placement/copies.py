"""A snapshot's objects, made into ones that the lab's API server takes, and that its scheduler treats alike."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from ...module_utils._kube.holds import UNSCHEDULABLE, owner_key
from ...module_utils._kube.objects import KubeObject, ObjectMeta
from ...module_utils._kube.selectors import Selector, matches
from ...module_utils._kube.snapshot import KINDS
from .cluster import Cluster, Node, Pod

_AS_THEY_ARE = ("priority", "overhead", "hostNetwork", "nodeSelector", "affinity", "tolerations")
_SPREAD_BY_DEFAULT = ("ReplicaSet", "ReplicationController", "StatefulSet")
_SIZE = {"storage": "1Gi"}


def node_spec(node: Node, is_cordoned: bool = False) -> object:
    """With the taints that the node controller, which the lab lacks, would add."""
    spec = node.item["spec"]
    is_cordoned = is_cordoned or bool(spec.get("unschedulable"))
    taints = [each for each in spec.get("taints", ()) if each["key"] != UNSCHEDULABLE["key"]]
    if node.is_closed and not is_cordoned and len(node.taints) == len(node.pool):
        taints.append({"key": "node.kubernetes.io/not-ready", "effect": "NoSchedule"})
    return {"unschedulable": is_cordoned, "taints": [*taints, UNSCHEDULABLE] if is_cordoned else taints}


def _metadata(item: KubeObject) -> ObjectMeta:
    return {"name": item["metadata"]["name"], "labels": item["metadata"].get("labels", {})}


def _resources(holder: Mapping[str, Any]) -> object:
    """The scheduler reads only requests. The API server wants a limit too for all that cannot be overcommitted."""
    requests = holder.get("resources", {}).get("requests", {})
    exact = {name: amount for name, amount in requests.items() if name not in ("cpu", "memory", "ephemeral-storage")}
    return {"requests": requests, "limits": exact}


class Copies:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._pods = [*cluster.pods, *cluster.homeless, *(pod for node in cluster.nodes.values() for pod in node.fixed)]
        families: dict[tuple[str, str, str], list[Pod]] = {}
        for pod in self._pods:
            families.setdefault(owner_key(pod.item), []).append(pod)
        #: The default spreading goes by the owner's selector, whatever its kind, so each becomes a ReplicaSet.
        self._owners = {
            key: (f"owner-{number}", selector, pods[0])
            for number, (key, pods) in enumerate(families.items())
            if key[0] in _SPREAD_BY_DEFAULT and (selector := self._selector(pods))
        }

    def _selector(self, pods: list[Pod]) -> Selector | None:
        """If the owner is unknown, the labels that its pods share stand in for its selector."""
        first, owner = pods[0].item, self._cluster.holds.owner(pods[0].item)
        if not owner or not owner["spec"].get("selector"):
            shared = set.intersection(*({*pod.item["metadata"].get("labels", {}).items()} for pod in pods))
            return {"matchLabels": dict(shared)} if shared else None
        selector = owner["spec"]["selector"]
        if owner_key(first)[0] == "ReplicationController":
            selector = {"matchLabels": selector}
        return selector if any(selector.values()) and matches(selector, first["metadata"].get("labels", {})) else None

    def surroundings(self) -> Iterator[tuple[str, str, object]]:
        """All but pods: each object in words, the path that makes it, and its body."""
        snapshot = self._cluster.snapshot
        labels = {item["metadata"]["name"]: item["metadata"].get("labels") for item in snapshot.get("Namespace", ())}
        used = {pod.item["metadata"]["namespace"] for pod in self._pods}
        for name in sorted(used):
            body = {"metadata": {"name": name, "labels": labels.get(name) or {}}}
            yield f"the Namespace {name}", KINDS["Namespace"].path(), body
        for node in self._cluster.nodes.values():
            room, images = node.item["status"].get("allocatable", {}), node.item["status"].get("images", [])
            status = {"capacity": room, "allocatable": room, "images": images}
            copy = {"metadata": _metadata(node.item), "spec": node_spec(node), "status": status}
            yield f"the Node {node.name}", KINDS["Node"].path(), copy
        for item in snapshot.get("CSINode", ()):
            drivers = [{**driver, "nodeID": "lab"} for driver in item["spec"].get("drivers", ())]
            copy = {"metadata": _metadata(item), "spec": {"drivers": drivers}}
            yield f"the CSINode {item['metadata']['name']}", KINDS["CSINode"].path(), copy
        for number, item in enumerate(snapshot.get("Service", ())):
            namespace, selector = item["metadata"]["namespace"], item["spec"].get("selector")
            if selector and namespace in used:
                copy = {"metadata": {"name": f"service-{number}"}, "spec": {"selector": selector, "clusterIP": "None"}}
                yield f"the Service {namespace}/{item['metadata']['name']}", KINDS["Service"].path(namespace), copy
        for (kind, namespace, real), (name, selector, pod) in self._owners.items():
            template = {
                "metadata": {"labels": pod.item["metadata"].get("labels", {})},
                "spec": {"containers": [{"name": "app", "image": "app"}]},
            }
            copy = {"metadata": {"name": name}, "spec": {"selector": selector, "template": template}}
            yield f"the {kind} {namespace}/{real}", KINDS["ReplicaSet"].path(namespace), copy
        yield from self._storage()

    def _storage(self) -> Iterator[tuple[str, str, object]]:
        bound = {
            (pod.item["metadata"]["namespace"], name): (claim, volume)
            for pod in self._pods
            for name, claim, volume in self._cluster.holds.claims(pod.item)
            if claim and volume
        }
        for (namespace, name), (claim, volume) in bound.items():
            spec, volume_name = volume["spec"], volume["metadata"]["name"]
            modes = {"accessModes": claim["spec"].get("accessModes") or ["ReadWriteOnce"]}
            csi = spec.get("csi")
            source = {"csi": {**csi, "volumeHandle": volume_name}} if csi else {"nfs": {"server": "lab", "path": "/"}}
            spec = {**modes, **source, "capacity": _SIZE, "nodeAffinity": spec.get("nodeAffinity") or None}
            path = KINDS["PersistentVolume"].path()
            yield f"the PersistentVolume {volume_name}", path, {"metadata": _metadata(volume), "spec": spec}
            metadata = {"name": name, "annotations": {"pv.kubernetes.io/bind-completed": "yes"}}
            spec = {**modes, "volumeName": volume_name, "resources": {"requests": _SIZE}}
            path = KINDS["PersistentVolumeClaim"].path(namespace)
            yield f"the claim {namespace}/{name}", path, {"metadata": metadata, "spec": spec}

    def pod(self, pod: Pod, name: str, scheduler: str, node: str) -> object:
        """It never preempts: a pod that could only be placed that way has not been placed well."""
        real, labels = pod.item["spec"], pod.item["metadata"].get("labels", {})
        spec = {field: real[field] for field in _AS_THEY_ARE if field in real}
        spec |= {"schedulerName": scheduler, "nodeName": node, "preemptionPolicy": "Never"}
        spec["terminationGracePeriodSeconds"] = 0  # No kubelet will confirm a deletion.
        for field, prefix in (("containers", "main"), ("initContainers", "init")):
            spec[field] = [
                {
                    "name": f"{prefix}-{number}",
                    "image": each.get("image", "").strip() or "unknown",
                    "resources": _resources(each),
                    "ports": [
                        port for port in each.get("ports", ()) if port.get("hostPort") or real.get("hostNetwork")
                    ],
                    "restartPolicy": "Always" if prefix == "init" and each.get("restartPolicy") == "Always" else None,
                }
                for number, each in enumerate(real.get(field, ()))
            ]
        if real.get("resources", {}).get("requests"):
            spec["resources"] = _resources(real)
        spec["topologySpreadConstraints"] = [_spread(c, labels) for c in real.get("topologySpreadConstraints", ())]
        spec["volumes"] = [
            {"name": f"volume-{number}", "persistentVolumeClaim": {"claimName": claim}}
            for number, (claim, _, volume) in enumerate(self._cluster.holds.claims(pod.item))
            if volume
        ]
        owners = []
        if owner := self._owners.get(owner_key(pod.item)):
            kind = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "controller": True}
            owners.append({**kind, "name": owner[0], "uid": owner[0]})
        return {"metadata": {"name": name, "labels": labels, "ownerReferences": owners}, "spec": spec}


def _spread(constraint: Mapping[str, Any], labels: Mapping[str, str]) -> object:
    """Some versions merge matchLabelKeys into the selector when a pod is made, and refuse to do so twice."""
    copy = dict(constraint)
    if own := {key: labels[key] for key in copy.pop("matchLabelKeys", ()) if key in labels}:
        selector = copy.get("labelSelector", {})
        copy["labelSelector"] = {**selector, "matchLabels": {**selector.get("matchLabels", {}), **own}}
    return copy
