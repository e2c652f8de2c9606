"""The default StorageClass of container clusters: a claim gets a folder on the node that its first pod goes to."""

from __future__ import annotations

import re
import shutil
import time

from .._base.files import STATE
from .._kube.api import KUBELET_CONF, Api
from .._kube.objects import KubeObject, by_name
from .mirror import Mirror
from .peers import Peers

PROVISIONER = "stowage.kubeadm/local-folder"
_FOLDER = STATE / "volumes"
_VOLUMES = "/api/v1/persistentvolumes"
_NODE = "stowage.kubeadm/node"
# A node removes the folder when it sees the spent volume, and has no right to say so in the API. This gives it time.
_GRACE_SECONDS = 5


def volume_for(claim: KubeObject, node: KubeObject, reclaim: str) -> KubeObject:
    metadata, spec = claim["metadata"], claim["spec"]
    name = f"pvc-{metadata['uid']}"
    key = "kubernetes.io/hostname"
    term = {"matchExpressions": [{"key": key, "operator": "In", "values": [node["metadata"]["labels"][key]]}]}
    annotations = {"pv.kubernetes.io/provisioned-by": PROVISIONER, _NODE: node["metadata"]["name"]}
    return {
        "metadata": {"name": name, "annotations": annotations},
        "spec": {
            "capacity": {"storage": spec["resources"]["requests"]["storage"]},
            "accessModes": spec["accessModes"],
            "storageClassName": spec["storageClassName"],
            "persistentVolumeReclaimPolicy": reclaim,
            "claimRef": {"namespace": metadata["namespace"], "name": metadata["name"], "uid": metadata["uid"]},
            "local": {"path": str(_FOLDER / name)},
            "nodeAffinity": {"required": {"nodeSelectorTerms": [term]}},
        },
    }


def _is_ours(volume: KubeObject) -> bool:
    metadata = volume["metadata"]
    provisioner = metadata.get("annotations", {}).get("pv.kubernetes.io/provisioned-by")
    return provisioner == PROVISIONER and bool(re.fullmatch(r"pvc-[0-9a-f-]+", metadata["name"]))


def _is_spent(volume: KubeObject) -> bool:
    released = volume.get("status", {}).get("phase") == "Released"
    return bool(released and volume["spec"]["persistentVolumeReclaimPolicy"] == "Delete")


def _is_still_spent(name: str) -> bool:
    """A watch can be a minute behind, and somebody may have set Retain since. A node may list, but not get."""
    return all(map(_is_spent, Api(KUBELET_CONF, patience=0).items(_VOLUMES, fieldSelector=f"metadata.name={name}")))


class Volumes:
    def __init__(self, peers: Peers) -> None:
        self._peers = peers
        self._volumes = Mirror(_VOLUMES, self._tend_folders)
        self._claims = Mirror("/api/v1/persistentvolumeclaims")
        self._spent_since: dict[str, float] = {}

    def _tend_folders(self, volumes: list[KubeObject]) -> None:
        for volume in filter(_is_ours, volumes):
            if volume["metadata"]["annotations"].get(_NODE) == self._peers.name:
                folder = _FOLDER / volume["metadata"]["name"]
                if _is_spent(volume):
                    if folder.exists() and _is_still_spent(folder.name):
                        shutil.rmtree(folder, ignore_errors=True)
                elif not folder.exists():
                    folder.mkdir(parents=True)
                    folder.chmod(0o777)  # For pods that run as any user. Its parents keep the node's users out.

    def step(self) -> None:
        known, nodes = by_name(self._volumes.items), by_name(self._peers.nodes.items)
        for claim in self._claims.items:
            notes = claim["metadata"].get("annotations", {})
            node = notes.get("volume.kubernetes.io/selected-node", "")
            is_ours = notes.get("volume.kubernetes.io/storage-provisioner") == PROVISIONER
            waits = not claim["spec"].get("volumeName") and f"pvc-{claim['metadata']['uid']}" not in known
            if is_ours and waits and node in self._peers.addresses() and self._peers.i_lead():
                api = Api(patience=0)
                found = api.get(f"/apis/storage.k8s.io/v1/storageclasses/{claim['spec']['storageClassName']}") or {}
                api.create(_VOLUMES, volume_for(claim, nodes[node], found.get("reclaimPolicy", "Delete")))
        self._delete_spent()

    def _delete_spent(self) -> None:
        now, since = time.monotonic(), {}
        for volume in filter(_is_ours, self._volumes.items):
            metadata = volume["metadata"]
            if _is_spent(volume) and not metadata.get("deletionTimestamp") and self._peers.i_lead():
                address = self._peers.addresses().get(metadata["annotations"].get(_NODE, ""))
                if not address or self._peers.is_alive(address):
                    since[metadata["name"]] = self._spent_since.get(metadata["name"], now)
        self._spent_since = since
        for name, began in since.items():
            if now - began > _GRACE_SECONDS:
                Api(patience=0).delete(f"{_VOLUMES}/{name}")
