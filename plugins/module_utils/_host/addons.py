"""What a cluster needs in its API beside what kubeadm puts there."""

from __future__ import annotations

import json
from typing import Any, TypedDict

from .._base.errors import StowageError
from .._base.gate import reads, writes
from .._base.system import attempt, poll, tail
from .._kube.api import ADMIN_CONF, NODES, Api
from .._kube.objects import KubeObject, annotation, by_name

_MANAGED = "stowage.kubeadm/managed"
_CLASSES = "/apis/storage.k8s.io/v1/storageclasses"
_DEFAULT_CLASS = "storageclass.kubernetes.io/is-default-class"


class Addons(TypedDict):
    #: The resources that the node agent may list and watch.
    agent_reads: list[str]
    #: That of a default StorageClass, if there is to be one.
    provisioner: str | None
    manifests: dict[str, str]


class Marks(TypedDict):
    labels: dict[str, str]
    taints: list[dict[str, str]]


def _ensure(api: Api, path: str, body: KubeObject) -> bool:
    name = body["metadata"]["name"]
    found = api.get(f"{path}/{name}")
    if not found:
        api.create(path, body)
    elif any(found.get(key) != value for key, value in body.items() if key != "metadata"):
        api.request("PATCH", f"{path}/{name}", body)
    else:
        return False
    return True


def grant_agent(api: Api, resources: list[str]) -> bool:
    """The agent uses the kubelet's credentials, and since 1.32 those no longer show it other nodes."""
    group, name = "rbac.authorization.k8s.io", "stowage:node-agent"
    rules = [{"apiGroups": [""], "resources": resources, "verbs": ["list", "watch"]}]
    binding: KubeObject = {
        "metadata": {"name": name},
        "roleRef": {"apiGroup": group, "kind": "ClusterRole", "name": name},
        "subjects": [{"apiGroup": group, "kind": "Group", "name": "system:nodes"}],
    }
    changed = _ensure(api, f"/apis/{group}/v1/clusterroles", {"metadata": {"name": name}, "rules": rules})
    return _ensure(api, f"/apis/{group}/v1/clusterrolebindings", binding) or changed


def add_storage_class(api: Api, provisioner: str) -> bool:
    """Unless the user has a default of their own, or has one of that name."""
    for name, found in by_name(api.items(_CLASSES)).items():
        if name == "standard" or found["metadata"].get("annotations", {}).get(_DEFAULT_CLASS) == "true":
            return False
    metadata = {"name": "standard", "annotations": {_DEFAULT_CLASS: "true"}}
    api.create(
        _CLASSES, {"metadata": metadata, "provisioner": provisioner, "volumeBindingMode": "WaitForFirstConsumer"}
    )
    return True


def _kubectl(verb: str, manifest: str) -> tuple[int, str, str]:
    options = ["--server-side", "--field-manager=stowage", "--filename=-"]
    return attempt(["kubectl", "--kubeconfig", ADMIN_CONF, verb, *options], manifest.encode())


def apply_manifests(manifests: dict[str, str]) -> bool:
    changed = False
    for name, text in manifests.items():
        if _kubectl("diff", text)[0] == 0:
            continue
        # A custom resource is refused until the definition that came with it is established.
        if not poll(lambda: _kubectl("apply", text)[0] == 0, 15, 3):  # noqa: B023
            errors = _kubectl("apply", text)[2]
            raise StowageError(f"the cluster refuses {name} of kube_network_manifests:\n{tail(errors)}")
        changed = True
    return changed


@writes
def install(addons: Addons) -> bool:
    api = Api()
    changed = grant_agent(api, addons["agent_reads"])
    if addons["provisioner"]:
        changed |= add_storage_class(api, addons["provisioner"])
    return apply_manifests(addons["manifests"]) or changed


@reads
def addon_changes(addons: Addons) -> list[str]:
    """What `install` would do."""
    api, found = Api(dry_run=True), []
    if grant_agent(api, addons["agent_reads"]):
        found.append("update the node agent's role")
    if addons["provisioner"] and add_storage_class(api, addons["provisioner"]):
        found.append("add the StorageClass standard")
    return found + [f"apply {name}" for name, text in addons["manifests"].items() if _kubectl("diff", text)[0]]


@reads
def mark_changes(nodes: dict[str, Marks]) -> dict[str, list[str]]:
    """By node, which labels and taints a run would set and remove."""
    present = by_name(Api().items(NODES))
    return {
        name: describe_patch(present[name], node_patch(present[name], **wanted))
        if name in present
        else ["wait for it to register"]
        for name, wanted in nodes.items()
    }


def describe_patch(node: KubeObject, patch: dict[str, Any] | None) -> list[str]:
    if not patch:
        return []
    labels = node["metadata"].get("labels", {})
    found = [
        f"remove the label {key}" if value is None else f"set the label {key}={value}"
        for key, value in patch["metadata"]["labels"].items()
        if labels.get(key) != value
    ]
    before, after = (
        {(taint["key"], taint["effect"]): taint.get("value", "") for taint in spec.get("taints") or []}
        for spec in (node["spec"], patch["spec"])
    )
    found += [f"remove the taint {key}:{effect}" for key, effect in before if (key, effect) not in after]
    found += [
        f"set the taint {key}={value}:{effect}" if value else f"set the taint {key}:{effect}"
        for (key, effect), value in after.items()
        if before.get((key, effect)) != value
    ]
    return found or ["note which labels and taints are Stowage's"]


def node_patch(node: KubeObject, labels: dict[str, str], taints: list[dict[str, str]]) -> dict[str, Any] | None:
    """What gives a node these labels and taints, and takes away those that an earlier run gave it."""
    metadata = node["metadata"]
    managed = annotation(node, _MANAGED) or {"labels": [], "taints": []}
    wanted = {"format_version": 1, "labels": sorted(labels), "taints": sorted([t["key"], t["effect"]] for t in taints)}
    present = node["spec"].get("taints") or []
    kept = [taint for taint in present if [taint["key"], taint["effect"]] not in managed["taints"] + wanted["taints"]]
    plain = [{key: value for key, value in taint.items() if key != "timeAdded"} for taint in present]
    same_taints = len(kept) + len(taints) == len(present) and all(taint in plain for taint in taints)
    same_labels = all(metadata.get("labels", {}).get(key) == value for key, value in labels.items())
    if same_taints and same_labels and all(managed[key] == wanted[key] for key in ("labels", "taints")):
        return None
    return {
        "metadata": {
            "resourceVersion": metadata["resourceVersion"],
            "annotations": {_MANAGED: json.dumps(wanted)},
            "labels": {**dict.fromkeys(managed["labels"]), **labels},
        },
        "spec": {"taints": kept + taints},
    }
