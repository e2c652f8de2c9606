"""The cluster-wide parts of removing and upgrading nodes. Any control-plane node can do them."""

from __future__ import annotations

import os
import time
from typing import TypedDict

from .._base.deadlines import stretched
from .._base.errors import StowageError
from .._base.gate import reads, writes
from .._base.system import poll, wait_until_no
from .._host import api_server
from .._host.kubeadm import COREDNS
from .._kube import etcd, lock
from .._kube.api import NODES, SYSTEM, Api
from .._kube.drain import NodeSummary, cordon, data_at_risk, drain_nodes, node_summaries, uncordon
from .._kube.lock import Holder
from .._kube.objects import CONTROL_PLANE_COMPONENTS, UNFINISHED, KubeObject, is_ready
from .._kube.record import cluster_configuration, swap_cluster_configuration

PATIENCE = 120  # An API server may be restarting.
# A new kubelet may restart the static pods this soon after it has reported, and until then they still show Ready.
_RESTART_SECONDS = 5


class Overview(TypedDict):
    nodes: dict[str, NodeSummary]
    configuration: str | None
    etcd: list[etcd.EtcdMember] | None
    #: By node, the pods that an eviction would lose something of.
    at_risk: dict[str, list[str]]
    #: The control plane's pods that are not Ready, each with its node.
    unready: dict[str, str]
    dns_ready: bool


@reads
def overview(settle: float = 0) -> Overview:
    """A pod that has just started shows Ready only at its next probe. SETTLE is how long to wait for that."""
    api = Api()
    poll(lambda: not _unready_pods(api), settle, 1)
    return {
        "nodes": node_summaries(api),
        "configuration": cluster_configuration(api),
        "etcd": etcd.members(),
        "at_risk": data_at_risk(api.items("/api/v1/pods", fieldSelector=f"spec.nodeName!=,{UNFINISHED}")),
        "unready": _unready_pods(api),
        "dns_ready": is_rolled_out(api.get(COREDNS)),
    }


def is_rolled_out(deployment: KubeObject | None) -> bool:
    if not deployment:
        return False
    status = deployment.get("status", {})
    counts = {status.get(name, 0) for name in ("replicas", "updatedReplicas", "readyReplicas")}
    is_current = status.get("observedGeneration") == deployment["metadata"]["generation"]
    return is_current and counts == {deployment["spec"]["replicas"]}


@writes
def wait_for_dns(me: Holder, seconds: float) -> None:
    api = Api(patience=PATIENCE)
    hint = "CoreDNS, which was Ready before the upgrade, is not. Look at its pods and kube-proxy's in kube-system"
    with lock.renewed(me):
        wait_until_no(lambda: "" if is_rolled_out(api.get(COREDNS)) else hint, seconds, 1)


def _unready_pods(api: Api) -> dict[str, str]:
    pods = api.items(f"{SYSTEM}/pods", labelSelector="tier=control-plane")
    return {pod["metadata"]["name"]: pod["spec"].get("nodeName", "") for pod in pods if not is_ready(pod)}


def _missing_pods(api: Api, node: str) -> list[str]:
    """A new kubelet deletes a static pod's mirror, and may make the next one only at a later sync."""
    components = list(CONTROL_PLANE_COMPONENTS)
    if os.path.exists(etcd.MANIFEST):
        components.append("etcd")
    present = {pod["metadata"]["name"] for pod in api.items(f"{SYSTEM}/pods", fieldSelector=f"spec.nodeName={node}")}
    return sorted({f"{component}-{node}" for component in components} - present)


@writes
def patch_configuration(me: Holder, old: str, new: str) -> None:
    api = Api()
    lock.confirm(api, me)
    if swap_cluster_configuration(api, old, new) is not None:
        raise StowageError("somebody else changed kubeadm-config during this run")


@writes
def drain(me: Holder, nodes: list[str], seconds: float, evict: bool, discard: bool) -> None:
    api = Api(patience=PATIENCE)
    lock.confirm(api, me)
    with lock.renewed(me):
        if evict:
            drain_nodes(api, nodes, seconds, discard)
        for name in nodes:
            cordon(api, name)


def _kubelet_complaint(api: Api, name: str, version: str) -> str:
    node = api.request("GET", f"{NODES}/{name}")
    running = node["status"]["nodeInfo"]["kubeletVersion"].lstrip("v").partition("-")[0].partition("+")[0]
    if is_ready(node) and running == version:
        return ""
    return f"{name} is not Ready on {version}. See `journalctl -u kubelet` there"


def _control_plane_complaint(api: Api, name: str) -> str:
    """Of this node. Its servers are asked too: a kubelet whose own API server is down cannot report that."""
    if missing := _missing_pods(api, name):
        return f"the pod {missing[0]} is missing. See `journalctl -u kubelet` on {name}"
    if unready := [f"{pod} is not Ready" for pod, node in _unready_pods(api).items() if node == name]:
        return ", ".join(unready)
    if os.path.exists(etcd.MANIFEST) and not etcd.is_healthy():
        return f"etcd on {name} is not healthy. Its logs are in /var/log/pods"
    return "" if api_server.is_ready() else f"the API server on {name} is not ready. Its logs are in /var/log/pods"


@writes
def return_to_service(me: Holder, nodes: list[str], version: str, seconds: float, is_own: bool) -> None:
    """A control-plane node does this for itself, and then IS_OWN is set."""
    api = Api(patience=PATIENCE)
    lock.confirm(api, me)

    def complaint() -> str:
        return next(filter(None, (_kubelet_complaint(api, name, version) for name in nodes)), "")

    with lock.renewed(me):
        wait_until_no(complaint, seconds, 0.5)
        if is_own:
            time.sleep(stretched(_RESTART_SECONDS))  # Where they do restart, that takes longer, and this costs nothing.
            wait_until_no(lambda: complaint() or _control_plane_complaint(api, nodes[0]), seconds, 0.5)
    for name in nodes:
        uncordon(api, name)


@writes
def remove_etcd_member(me: Holder, member: str) -> None:
    lock.confirm(Api(patience=PATIENCE), me)
    etcd.remove_member(member)
